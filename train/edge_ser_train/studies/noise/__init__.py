"""The experiments of Wijayasingha and Stankovic on robustness to noise."""
