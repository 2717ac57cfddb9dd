# The experiments of Wijayasingha and Stankovic, and the edge network on the same folds.

conditions:
  # Kinds in --test-noise; white and synthetic_whistle are generated.
  noises: [crickets, alarm, kettle, rain, steps, thunder, traffic, vacuum, air_conditioner, white]
  snrs_db: [10, 15, 20, 25, 30, 35]
  further_noises: [synthetic_whistle] # Tested, but in no average.

corpora:
  emodb:
    emotions: [neutral, happy, sad, angry, fearful, disgusted, bored]
    folds: 10
    speaker_folds: 5 # Under the protocol `speaker`: a woman and a man in each.
  ravdess:
    emotions: [calm, happy, sad, angry, fearful, surprised]
    strong_only: true
    folds: 5 # Each is a split of 80 to 20.

# A variant's recipe is that of its `base`, which is an earlier variant or a built-in recipe, with
# `changes` as in a recipe file. `window_ms` also sets the hop, to a quarter. The other keys are not
# inherited.
variants:
  # The paper's final model, as the built-in recipe trains it, but for few steps.
  paper-short:
    base: paper
    changes:
      split: {validation_share: 0.1}
      augmentation: {snr_db: [10, 35]} # Of real noise, where it is used; validation is at 18 dB.
      fitting: {steps: 1200, min_steps_per_validation: 160, unvalidated_share: 0.7}

  # The same with the published scaling and optimiser, which need far more steps.
  paper-adam:
    base: paper-short
    changes:
      front_end: {scaling: min_max}
      fitting: {optimizer: adam, learning_rate: 0.001}

  paper:
    base: paper-short
    changes: {fitting: {steps: 3000}}
    speaker_steps: 1200 # Under that protocol, to save time. Compare it with `paper-short`.
    probes_attention: true # Over silence and corrupted patches, and as a sign of errors.
    also_chosen_on_test: true # Under `random`, also select the checkpoint as the authors did.

  # A fold has few clips, so it uses a low learning rate, and strong dropout and mixup.
  edge:
    base: edge
    changes:
      split: {validation_share: 0.05}
      network: {dropout: 0.4}
      # The study has no rooms, no other microphones and no clips without speech.
      augmentation: {snr_db: [5, 35], no_speech_share: 0, call_share: 0, room_share: 0,
                     microphone_share: 0, voice_change_share: 0, mixup_share: 0.5,
                     settling_share: 0, pitch_change: 0.04, tempo_change: 0.05, scramble_share: 0.1}
      fitting: {steps: 700, learning_rate: 0.0015, crop_s: [1.2, 2.2], min_steps_per_validation: 60,
                unvalidated_share: 0.85, false_alarm_weight: 0}
    trains_on_normal_intensity: true # The clips that strong_only leaves out, but no held-out voice.
    pretraining: # Once, on corpora that have no test clips. Every fold starts from it.
      corpora: [cremad, nemo]
      changes:
        network: {dropout: 0.1}
        augmentation: {microphone_share: 0.6, mixup_share: 0, settling_share: 0.44,
                       pitch_change: 0.14, tempo_change: 0.08, scramble_share: 0.35}
        fitting: {steps: 18000, learning_rate: 0.003, crop_s: [1.2, 2.6],
                  min_steps_per_validation: 3000, unvalidated_share: 0}

  # The ladder: whole clips at batch size 1, each input at the window that the paper found best.
  comb2+noise+attention:
    base: paper-short
    changes:
      fitting: {steps: 3200, min_steps_per_validation: 400, batch_size: 1, crop_s: null,
                learning_rate: 0.002}
    probes_attention: true
  comb2+noise:
    base: comb2+noise+attention
    changes: {network: {attention: false, kernel: 3}} # Table 1: the paper tuned only later.
  comb2:
    base: comb2+noise
    changes: {augmentation: {paper_noise: false}}
  comb1:
    base: comb2
    changes: {front_end: {layout: comb1}}
    window_ms: 50
  magnitude:
    base: comb2
    changes: {front_end: {pictures: [magnitude]}}
    window_ms: 75
  mgd:
    base: comb2
    changes: {front_end: {pictures: [mgd]}}
    window_ms: 50
  phase:
    base: comb2
    changes: {front_end: {pictures: [phase]}}
    window_ms: 75
  magnitude+noise:
    base: magnitude
    changes: {augmentation: {paper_noise: true}}
  mgd+noise:
    base: mgd
    changes: {augmentation: {paper_noise: true}}
  mgd+noise+attention:
    base: mgd+noise
    changes: {network: {attention: true}}

  # With `comb2+noise+attention`, these cross attention with real noise.
  no-attention:
    base: comb2+noise+attention
    changes: {network: {attention: false}}
  real-noise:
    base: comb2+noise+attention
    changes: {augmentation: {paper_noise: false, noise_share: 0.67}}
    probes_attention: true
  real-noise-no-attention:
    base: real-noise
    changes: {network: {attention: false}}

  searched:
    base: paper-short
    search: # Within each fold, on its validation clips. The best trial is then trained in full.
      trials: 8
      steps: 250
      choices:
        network.width: [8, 16, 32]
        network.maps: [16, 32]
        network.kernel: [3, 6]
        network.dropout: [0.2, 0.5]
        network.attention_penalty: [0, 0.5]

# Run in this order. A part takes all folds and the protocol `random` unless it says otherwise.
parts:
  paper: {variants: [paper], corpora: [emodb, ravdess]} # Meanwhile, one core pretrains for `edge`.
  edge: {variants: [edge], corpora: [emodb, ravdess]}
  ladder:
    variants: [magnitude, mgd, phase, comb1, comb2, comb2+noise, comb2+noise+attention,
               paper-short]
    corpora: [emodb]
    folds: 3
  speakers: {variants: [paper, edge], corpora: [emodb, ravdess], protocols: [speaker]}
  ideas:
    variants: [comb2+noise+attention, no-attention, real-noise, real-noise-no-attention]
    corpora: [emodb]
    folds: 3
  windows:
    variants: [magnitude, mgd, phase, comb1, comb2]
    corpora: [emodb]
    folds: 1
    windows_ms: [25, 50, 75, 100]
  search: {variants: [searched], corpora: [emodb], folds: 1}
  optimizer: {variants: [paper-adam, paper-short], corpora: [emodb], folds: 1}
  short: {variants: [paper-short], corpora: [emodb, ravdess]}
  single-inputs:
    variants: [magnitude+noise, mgd+noise, mgd+noise+attention]
    corpora: [emodb]
    folds: 3
