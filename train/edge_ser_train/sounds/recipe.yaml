# The sound head of the shipped `full` model. `recipes/edge.yaml` explains each key.
base: [full, shipped-data]

network:
  width: 64
  dilations: [1, 3, 9, 4]
  attention: false
  input_dropout: 0.2
  dropout: 0.1

augmentation:
  noise_share: 0.6
  snr_db: [2, 35]
  call_share: 0.25
  room_share: 0.4
  microphone_share: 0.7
  mixup_share: 0.15

fitting:
  steps: 4000
  batch_size: 64
  crop_s: [1.2, 4.8]
  distinct_batches: 500
  optimizer: muon
  learning_rate: 0.003
  weight_decay: 0.1
  label_smoothing: 0.03
