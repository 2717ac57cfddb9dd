"""What the paper's text reports, in percent, by corpus or by the built-in grid's variants."""

# Clean and in noise. EmoDB's are for the model trained at batch size 1.
ACCURACY = {"emodb": (86, 76), "ravdess": (91, 81)}
F1 = {"emodb": (85, 73), "ravdess": (91, 81)}
F1_BY_NOISE = {"ravdess": {"alarm": 88, "steps": 88, "synthetic_whistle": 68}}

# F1 in noise on EmoDB. The text gives none for phase and comb1.
LADDER = {
    "magnitude": 57,
    "mgd": 53,
    "phase": None,
    "comb1": None,
    "comb2": 58,
    "comb2+noise": 68,
    "comb2+noise+attention": 73,
    "paper-short": 76,
}
BEST_WINDOW_MS = {"magnitude": 75, "mgd": 50, "phase": 75, "comb1": 50, "comb2": 25}

# Accuracy on EmoDB in white noise, by SNR. W-WPCC is Huang, Ao and Zhang's (2017), as quoted.
WHITE_ACCURACY = {"published": {"clean": 86, "20": 72}, "W-WPCC": {"clean": 73, "20": 52}}
WPCC_MEAN_ACCURACY = 56
WPCC_LOWEST_SNR_DB = 15  # Its mean is over clean speech and the SNRs from here up.
