seed: 0
emotions: []
front_end:
  window_ms: 25.0
  hop_ms: 10.0
  remove_dc: true
  pictures:
  - magnitude
  layout: comb1
  max_hz: 8000.0
  mel_bands: 80
  pool_mgd: false
  mgd_alpha: 0.3
  mgd_gamma: 0.5
  cepstral_terms: 8
  scaling: whisper
  used_bands: {}
network:
  kind: full
  attention: true
  dropout: 0.0
  width: 4
  dilations:
  - 1
  input_dropout: 0.0
  maps: 16
  kernel: 6
  attention_penalty: 0.5
  stem_from: full
  gate_share: 0.25
split:
  by: speaker
  validation_share: 0.15
  test_speakers:
    emodb:
    - '03'
    - 08
    - '13'
    ravdess:
    - '01'
    - '04'
    - '10'
    - '11'
    - '12'
    - '14'
    - '20'
    - '21'
    cremad:
    - '1002'
    - '1008'
    - '1014'
    - '1020'
    - '1026'
    - '1032'
    - '1038'
    - '1044'
    - '1050'
    - '1056'
    - '1062'
    - '1068'
    - '1074'
    - '1080'
    - '1086'
    librispeech:
    - '174'
    - '422'
    - '777'
    - '1462'
    - '1919'
    - '1993'
    - '2078'
    - '2277'
    - '2428'
    - '2902'
    - '3081'
    - '3536'
    - '3752'
    - '5338'
    - '5694'
    - '6241'
    - '6313'
    - '6345'
    - '7976'
    - '8842'
  validation_speakers: {}
  validation_noise: []
  unseen_corpora: []
augmentation:
  paper_noise: false
  noise_share: 0.5
  snr_db:
  - -3.0
  - 30.0
  noise_with_voices:
  - announcements
  - cafe
  - children
  - neighbour
  - street_music
  noise_like_voices:
  - baby
  - birds
  - cat
  - chainsaw
  - dog
  - insects
  - music
  - rooster
  - sneeze
  no_speech_share: 0.09
  room_share: 0.0
  rooms: 60
  microphone_share: 0.7
  pitch_change: 0.1
  tempo_change: 0.08
  mask_share: 0.0
  scramble_share: 0.15
  call_share: 0.15
  voice_change_share: 0.3
  mixup_share: 0.0
  settling_share: 0.0
  background_talk_share: 0.22
  heavy_clipping_share: 0.08
  vocal_sounds: []
  vocal_sound_share: 0.3
teacher:
  frame_weight: 0.0
  clip_weight: 0.0
  soft_label_share: 0.0
  model: whisper-small
fitting:
  steps: 30
  batch_size: 4
  crop_s:
  - 1.7
  - 3.6
  optimizer: adamw
  learning_rate: 0.01
  weight_decay: 1.0
  label_smoothing: 0.05
  corpus_weights: {}
  ordinary_speech_prior: 1.5
  ordinary_speech_weight: 0.4
  min_steps_per_validation: 500
  unvalidated_share: 0.0
  speech_weight: 2.0
  false_alarm_weight: 0.5
  distinct_batches: 3
  label_weights: null
  corpus_offsets: []
  invariance_weight: 0.25
  neutral_share: 0.0
  rehearsal_share: 0.5
  parent_share: 0.0
attributes:
  weight: 0.0
  alpha: 0.33
  beta: 0.33
