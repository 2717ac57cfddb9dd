blueprint:
  name: "edge-ser: weekly summary"
  description: Sends the last seven days' talk, hours listened, moods and episodes, against usual.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    week:
      name: This week sensor
      selector:
        entity:
          filter: { integration: mqtt, domain: sensor }
    day:
      name: Day
      default: sun
      selector:
        select:
          options:
            - { value: mon, label: Monday }
            - { value: tue, label: Tuesday }
            - { value: wed, label: Wednesday }
            - { value: thu, label: Thursday }
            - { value: fri, label: Friday }
            - { value: sat, label: Saturday }
            - { value: sun, label: Sunday }
    time:
      name: Time
      default: "19:00:00"
      selector:
        time:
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
  week: !input week

triggers:
  - trigger: time
    at: !input time

conditions:
  - condition: time
    weekday: !input day

actions:
  - variables:
      message: >-
        {{ (state_attr(week, 'friendly_name') or week) | regex_replace('(?i) this week$', '') }}.
        {{ state_attr(week, 'summary') or 'No summary this week: the listener is unavailable.' }}
  - sequence: !input notify
