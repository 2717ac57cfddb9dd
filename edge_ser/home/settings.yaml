# Settings for `edge-ser listen`. Every key is optional; remove the # before a key to set it.
# Restart the listener after a change, and check it with `edge-ser doctor`.

version: 1

# The name on the page, in exports and in Home Assistant. With `rooms`, it is the home's name.
# room: Living room

# full, edge (smaller, for a board that can't keep up), or a .tflite file. Default: full.
# model: mine.tflite

# A part of the microphone's name, as `edge-ser doctor` lists it.
# Default: the first that works, which it then stays with.
# microphone: USB

# Several rooms, or a microphone on the network. Use this in place of `microphone` above.
# Each room has a `microphone` or a `url`, and may have `quiet_hours` of its own.
# rooms:
#   - {name: Kitchen, microphone: USB}
#   - {name: Bedroom, url: 'rtsp://user:password@camera.local/stream', quiet_hours: 21:00-08:00}
#   - {name: Hall, url: 'wyoming://hall.local:10600'}

# Local times at which every microphone is closed. Separate several periods with commas.
# quiet_hours: 22:00-07:00

# Delete what is older than so many days. Default: keep everything.
# retention_days: 365

web:
  # enabled: true

  # 127.0.0.1 serves this computer alone. 0.0.0.0 serves your network, and needs a password:
  # set it with `edge-ser password`.
  # host: 127.0.0.1
  # port: 8737

  # The page answers to IP addresses, localhost, HOSTNAME and HOSTNAME.local. Add other names here.
  # names: [mood.example.org]

  # Addresses or networks of reverse proxies, whose X-Forwarded headers are then believed.
  # trusted_proxies: [127.0.0.1]

  # Sites that may show the page in a frame, such as Home Assistant's webpage card.
  # frame_origins: ['http://homeassistant.local:8123']

# MQTT and Home Assistant are off until `host` is set.
mqtt:
  # host: homeassistant.local

  # Default: 1883, or 8883 with TLS.
  # port: 1883

  # username: edge-ser
  # password: 'in quotes, so that any character is safe'

  # tls: false

  # With TLS, the certificate that signed the broker's. Default: the system's authorities.
  # ca_file: ca.crt

  # discovery_prefix: homeassistant
