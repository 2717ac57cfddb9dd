blueprint:
  name: "edge-ser: an episode of distress"
  description: >
    Tells you, once for each episode, that someone has sounded more tense or lower than usual for
    some minutes. Silence does not count towards them. This is a nudge, and no alarm.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    episode:
      name: Episode sensor
      selector:
        entity:
          filter: { integration: mqtt, domain: sensor, device_class: enum }
    moods:
      name: Moods
      default: [tense, sad]
      selector:
        select:
          multiple: true
          options: [tense, sad]
    minutes:
      name: Shortest episode
      description: From its first utterance to its latest.
      default: 3
      selector:
        number: { min: 0, max: 60, unit_of_measurement: min }
    certainties:
      name: How sure it must be
      default: [likely, very likely]
      selector:
        select:
          multiple: true
          options: [possible, likely, very likely]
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
  moods: !input moods
  minutes: !input minutes
  certainties: !input certainties

triggers:
  - trigger: state
    entity_id: !input episode

conditions:
  - "{{ trigger.to_state is not none and trigger.to_state.attributes.get('label') in moods }}"
  - "{{ trigger.to_state.attributes.get('certainty') in certainties }}"
  - >
    {% set start = as_datetime(trigger.to_state.attributes.start) %}
    {% set end = as_datetime(trigger.to_state.attributes.end) %}
    {% set told = state_attr(this.entity_id, 'last_triggered') %}
    {{ end - start >= timedelta(minutes=minutes) and (told is none or told < start) }}

actions:
  - variables:
      message: >-
        {%- set episode = trigger.to_state.attributes -%}
        {%- set is_unnamed = episode.speakers and episode.description == episode.label -%}
        {{ episode.room }} has sounded {{ episode.description }}
        {{- ' (' ~ episode.speakers | join(', ') ~ ')' if is_unnamed else '' }} since
        {{ as_local(as_datetime(episode.start)).strftime('%H:%M') }}.
  - sequence: !input notify

max_exceeded: silent
