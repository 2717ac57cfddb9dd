# The small, fast attention FCNN. Your own recipe lists only what it changes.
seed: 0
# Clips of other emotions are left out. An empty list takes every label in the data.
emotions: []

front_end:
  window_ms: 32
  hop_ms: 20
  remove_dc: true
  pictures: [magnitude, mgd] # Also: phase.
  layout: comb1 # As channels; comb2 lays them side by side.
  max_hz: 8000
  mel_bands: 64 # null keeps the FFT's bins.
  pool_mgd: false # Unpooled, MGD takes the lowest 64 bins, where harmonics are resolved.
  mgd_alpha: 0.3
  mgd_gamma: 0.5
  cepstral_terms: 8
  # Or min_max, from 0 to 1 as in the paper; or centred_min_max, from -2.5 to 2.5, which learns faster.
  scaling: level
  # Runs of bands to use, such as {magnitude: [[0, 23], [40, 47]], mgd: [[0, 31]]}. Default: all.
  used_bands: {}

network:
  kind: edge # Or full, a head on the frozen stem; or paper.
  attention: true
  dropout: 0.1
  input_dropout: 0
  width: 128 # Channels along time; in the paper's network, the first layer's filters.
  # In the full network it is the classifier's hidden layer, and 0 makes that classifier linear.
  dilations: [1, 2, 4, 8, 1, 3, 9, 2] # One residual block each.
  # The paper's network only: the shape of its third and attention layers, and the latter's L2.
  maps: 16
  kernel: 6
  attention_penalty: 0.5
  # The full network only: the model that provides the stem, the always-on FCNN and its other heads,
  # and how much that FCNN counts in the logits, if it knows the same emotions.
  stem_from: full
  gate_share: 0

split:
  by: speaker # Or clip, the paper's protocol, in which validation speakers are also trained on.
  validation_share: 0.15 # Of each corpus's speakers, and of the kinds of noise.
  validation_speakers: {} # By corpus, to name them instead.
  validation_noise: [] # Kinds, likewise.
  unseen_corpora: [] # Used for validation only.
  # Never read, so that the model card's figures can be measured on any model. Those that you name
  # are added to these, and {} clears them.
  test_speakers:
    emodb: [03, 08, 13]
    ravdess: [01, 04, 10, 11, 12, 14, 20, 21]
    cremad: [1002, 1008, 1014, 1020, 1026, 1032, 1038, 1044, 1050, 1056, 1062, 1068, 1074, 1080, 1086]
    librispeech: [174, 422, 777, 1462, 1919, 1993, 2078, 2277, 2428, 2902, 3081, 3536, 3752, 5338,
                  5694, 6241, 6313, 6345, 7976, 8842]

# A share is the fraction of crops that get the change.
augmentation:
  paper_noise: false # A third clean, a third with white noise and a third with tones, at 40 dB.
  noise_share: 0.65 # From --noise, and generated: coloured noise, tones, background talk.
  snr_db: [-3, 28]
  # Kinds in --noise that are mixed in, but are no examples of "no speech".
  noise_with_voices: [announcements, cafe, children, neighbour, street_music]
  # Kinds that are easily taken for speech, and so get more of the examples without it.
  noise_like_voices: [baby, birds, cat, chainsaw, dog, insects, music, rooster, sneeze]
  no_speech_share: 0.14
  call_share: 0.25 # Of those crops, generated calls and tunes; a quarter as many behind speech.
  background_talk_share: 0 # A quieter talker, before, during and after the labelled speech.
  # Kinds in --noise that are voices without words. The network then has the output `vocal`.
  vocal_sounds: []
  room_share: 0.35
  rooms: 60 # How many to simulate.
  microphone_share: 0.8 # Colouring, band limits and clipping.
  heavy_clipping_share: 0 # Overdriven until most peaks are cut off.
  pitch_change: 0.14 # At most; formants move with it, as in another speaker.
  tempo_change: 0.08
  voice_change_share: 0.7 # Formants move on their own, and resonances are added.
  mask_share: 0.4 # A few bands are blanked.
  scramble_share: 0.35 # Syllables are shuffled, so that the words tell nothing.
  mixup_share: 0.35 # Blended with another crop, targets and all. At most 0.5.
  settling_share: 0.44 # Of the steps: the last go without voice changes and mixup, which blur detail.

# Arousal, valence and dominance. Their loss is 1 - CCC, in the shares alpha, beta and the rest.
attributes:
  weight: 0 # Beside the emotions' loss. Above 0, the data needs ratings.
  alpha: 0.33
  beta: 0.33

fitting:
  steps: 4000
  batch_size: 64
  crop_s: [1.6, 3.2] # Each batch takes one random length. null: whole trimmed clips, one each.
  distinct_batches: 250 # The full network only: so many are cached as the stem gives them, and reused.
  min_steps_per_validation: 500 # A long run validates twelve times.
  unvalidated_share: 0 # Of the steps. On few validation clips, an early checkpoint can win by luck.
  optimizer: muon # Muon or adamw with a linear decay, or adam at a constant rate.
  learning_rate: 0.003
  weight_decay: 0.1
  label_smoothing: 0.05
  speech_weight: 2 # Of telling speech from other sound, in the loss.
  false_alarm_weight: 0.5 # Of the most speech-like moment in a crop without speech.
  corpus_weights: {} # Factors on a corpus's share, which goes by the root of its size.
  # Corpora that each get offsets on the logits, in training only. What a corpus's studio and
  # actors add to every clip then stays out of the network.
  corpus_offsets: []
  # Of the emotions' variance on ordinary speech, where voice, language and microphone cause it.
  invariance_weight: 0
  neutral_share: 0 # Above 0: at the end, neutral is shifted to lead in this share of ordinary speech.
  rehearsal_share: 0.5 # With --start-from: the share of each batch that has the parent's outputs as its targets.
  parent_share: 0.4 # With --start-from: the parent's share in the weights that are kept.
  # Neutral's head start, in logits, on a corpus of neutral speech only. It lessens the
  # reward for recognising the corpus instead of the voice.
  ordinary_speech_prior: 1.5
  ordinary_speech_weight: 0.4 # Of its label in the loss.
