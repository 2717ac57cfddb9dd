# The emotion head of the shipped `full` model. Its classifier is distilled, and frozen here, so
# only the detector of speech and of the main talker is trained.
base: [full, shipped-data]

augmentation:
  no_speech_share: 0.27
  background_talk_share: 0.3
  voice_change_share: 0
  scramble_share: 0

fitting:
  steps: 1500
  crop_s: [0.3, 3.6] # The shortest is a bare word.
  distinct_batches: 300
  min_steps_per_validation: 1500 # Only the last step is kept.
  optimizer: muon
  learning_rate: 0.003
  weight_decay: 0.1
  invariance_weight: 0
  neutral_share: 0.55
  corpus_weights: {cremad: 0.7, nemo: 0.7, speechocean: 0.5, librispeech: 0.4}
