"""Emulation of a Raspberry Pi on a Linux host. docs/emulation.md says what it tests."""
