blueprint:
  name: "edge-ser: a room is not being heard"
  description: >
    Tells you if a room's microphone or the whole listener is down, if a room has been muted for a
    day, or if it has heard only hiss for a day. Without this, silence looks like good news.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    warnings:
      name: Warning sensors
      description: One for each room.
      selector:
        entity:
          multiple: true
          filter: { integration: mqtt, domain: sensor, device_class: enum }
    delay:
      name: Wait first
      description: So that a restart or a short outage is not reported.
      default: { minutes: 15 }
      selector:
        duration:
    notify:
      name: What to do
      description: The text is in the variable `message`.
      default:
        - action: persistent_notification.create
          data:
            message: "{{ message }}"
      selector:
        action:

triggers:
  - trigger: state
    entity_id: !input warnings
    to: [unavailable, microphone_fault, muted_for_a_day, only_hiss]
    for: !input delay

actions:
  - variables:
      message: >-
        {%- set room = trigger.to_state.name | regex_replace('(?i) warning$', '') -%}
        {{ room }}: {{ {
          'unavailable': 'the listener is down, or has lost its network',
          'microphone_fault': 'the microphone is down',
          'muted_for_a_day': 'it has been muted for a day',
          'only_hiss': 'it has heard only hiss for a day, so the microphone may be covered or broken',
        }[trigger.to_state.state] }}.
  - sequence: !input notify

mode: queued
max: 50
