"""Audio sources: local microphones, network streams and recordings, behind one protocol."""
