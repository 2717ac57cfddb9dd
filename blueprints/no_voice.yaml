blueprint:
  name: "edge-ser: no voice by a given hour"
  description: >
    Tells you if nobody has been heard by a time of day, or if the listener is not listening and so
    can't tell. People are often silent and well: this is a nudge, and no alarm.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    last_heard:
      name: Last heard sensor
      description: The home's, a room's or a resident's.
      selector:
        entity:
          filter: { integration: mqtt, domain: sensor, device_class: timestamp }
    status:
      name: Status sensor
      selector:
        entity:
          filter: { integration: mqtt, domain: sensor, device_class: enum }
    since:
      name: Count voices from
      default: "05:00:00"
      selector:
        time:
    deadline:
      name: Check at
      default: "11:00:00"
      selector:
        time:
    only_if:
      name: Only if
      description: For example, that someone is at home.
      default: []
      selector:
        condition:
    notify:
      name: What to do
      description: The text is in the variable `message`.
      default:
        - action: persistent_notification.create
          data:
            message: "{{ message }}"
      selector:
        action:

variables:
  last_heard: !input last_heard
  status: !input status
  since: !input since

triggers:
  - trigger: time
    at: !input deadline

conditions:
  - condition: and
    conditions: !input only_if
  - >
    {% set start = today_at(since) - timedelta(days=1 if today_at(since) > now() else 0) %}
    {{ not has_value(last_heard) or as_datetime(states(last_heard)) < start }}

actions:
  - variables:
      message: >-
        {%- set who = (state_attr(last_heard, 'friendly_name') or last_heard)
                      | regex_replace('(?i) last heard$', '') -%}
        {%- if is_state(status, 'listening') -%}
          {{ who }}: no voice since {{ since[:5] }}.
        {%- else -%}
          {{ who }}: can't tell whether anyone spoke, since the listener is not listening
          ({{ states(status) | replace('_', ' ') }}).
        {%- endif %}
  - sequence: !input notify
