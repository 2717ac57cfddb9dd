# `edge`, predicting arousal, valence and dominance, and emotions too if the data has them.
network:
  input_dropout: 0.1

attributes:
  weight: 2
