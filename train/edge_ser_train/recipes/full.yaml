# The emotion head on the frozen stem of the shipped `full` model. `edge.yaml` explains each key.
front_end: # Whisper's log-mel, which the stem needs.
  window_ms: 25
  hop_ms: 10
  pictures: [magnitude]
  mel_bands: 80
  scaling: whisper

network:
  kind: full
  width: 0
  dilations: [1, 3]
  dropout: 0

augmentation:
  noise_share: 0.5
  snr_db: [-3, 30]
  no_speech_share: 0.09
  call_share: 0.15
  background_talk_share: 0.22
  room_share: 0.3
  microphone_share: 0.7
  heavy_clipping_share: 0.08
  pitch_change: 0.1
  voice_change_share: 0.3
  mask_share: 0
  scramble_share: 0.15
  mixup_share: 0
  settling_share: 0

fitting:
  steps: 1000
  batch_size: 48
  crop_s: [1.7, 3.6]
  distinct_batches: 250
  optimizer: adamw
  learning_rate: 0.001
  weight_decay: 1
  invariance_weight: 0.25
  parent_share: 0 # Only its classifier learns, which rehearsal alone holds.
