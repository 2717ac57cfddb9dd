seed: 0
emotions:
- neutral
- happy
- sad
- angry
- fearful
- disgusted
- surprised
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
  width: 0
  dilations:
  - 1
  - 3
  input_dropout: 0.0
  maps: 16
  kernel: 6
  attention_penalty: 0.5
  stem_from: full
  gate_share: 0.0
split:
  by: speaker
  validation_share: 0.09
  test_speakers:
    emovo:
    - f2
    - f3
    - m3
    aesdd:
    - '4'
    - '5'
    - '6'
    emotale:
    - '011'
    - '012'
    - '013'
    - '014'
    - '015'
    - '016'
    - '017'
    - 018
    - 019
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
  validation_speakers:
    emodb:
    - '12'
    ravdess:
    - '17'
    - '18'
    nemo:
    - MP0
    emospeech:
    - 61da3711
  validation_noise:
  - blender
  - cafe
  - drawer
  - miscellaneous
  - pig
  unseen_corpora:
  - emovo
  - aesdd
  - emotale
  - phrases
  - dictation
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
  - birds
  - cat
  - chainsaw
  - cow
  - crow
  - dog
  - door_wood_creaks
  - hen
  - insects
  - music
  - rooster
  - sheep
  - siren
  no_speech_share: 0.27
  room_share: 0.3
  rooms: 300
  microphone_share: 0.7
  pitch_change: 0.1
  tempo_change: 0.08
  mask_share: 0.0
  scramble_share: 0.0
  call_share: 0.15
  voice_change_share: 0.0
  mixup_share: 0.0
  settling_share: 0.0
  background_talk_share: 0.3
  heavy_clipping_share: 0.08
  vocal_sounds:
  - baby
  - coughing
  - laughing
  - scream
  - sneeze
  - vocal_bursts
fitting:
  steps: 1500
  batch_size: 48
  crop_s:
  - 0.3
  - 3.6
  optimizer: muon
  learning_rate: 0.003
  weight_decay: 0.1
  label_smoothing: 0.05
  corpus_weights:
    cremad: 0.7
    nemo: 0.7
    speechocean: 0.5
    librispeech: 0.4
  ordinary_speech_prior: 1.5
  ordinary_speech_weight: 0.4
  min_steps_per_validation: 1500
  unvalidated_share: 0.0
  speech_weight: 2.0
  false_alarm_weight: 0.5
  distinct_batches: 300
  corpus_offsets: []
  invariance_weight: 0.0
  neutral_share: 0.55
  rehearsal_share: 0.5
  parent_share: 0.0
attributes:
  weight: 0.0
  alpha: 0.33
  beta: 0.33
