# The shipped `edge` model, which is also the always-on network of `full`. It starts from distilled
# weights and keeps their emotions, so this trains `speech` and `vocal`.
base: shipped-data

augmentation:
  room_share: 0.4
  no_speech_share: 0.4
  call_share: 0.15
  voice_change_share: 0
  mask_share: 0
  scramble_share: 0
  mixup_share: 0

fitting:
  steps: 2000
  batch_size: 48
  crop_s: [0.3, 3.0] # The shortest is a bare word.
  learning_rate: 0.001
  weight_decay: 0
  speech_weight: 3
  min_steps_per_validation: 2000 # Only the last step is kept.
  neutral_share: 0.5
  corpus_weights: {cremad: 0.7, nemo: 0.7, emospeech: 0.6, speechocean: 0.5, librispeech: 0.4}
