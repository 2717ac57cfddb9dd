# What the two shipped models share: their emotions, and how the corpora are split.
emotions: [neutral, happy, sad, angry, fearful, disgusted, surprised]

split:
  validation_share: 0.09
  validation_speakers:
    emodb: [12]
    ravdess: [17, 18]
    nemo: [MP0]
    emospeech: [61da3711]
  validation_noise: [blender, cafe, drawer, miscellaneous, pig]
  unseen_corpora: [emovo, aesdd, emotale, phrases, dictation]
  test_speakers: # Half of each steering corpus. The other half chooses checkpoints and thresholds.
    emovo: [f2, f3, m3]
    aesdd: [4, 5, 6]
    emotale: [011, 012, 013, 014, 015, 016, 017, 018, 019]

augmentation:
  rooms: 300
  vocal_sounds: [baby, coughing, laughing, scream, sneeze, vocal_bursts]
  noise_like_voices:
    [birds, cat, chainsaw, cow, crow, dog, door_wood_creaks, hen, insects, music, rooster, sheep, siren]
