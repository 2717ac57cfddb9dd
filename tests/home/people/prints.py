"""Voice prints that no model made."""

from edge_ser import Voice
from edge_ser.home.history.people import get_voice_path
from edge_ser.home.people.voices import write_voice


def store_voice(directory, name, voice_print=(1.0, 0.0)):
    write_voice(directory, Voice(name, "old", voice_print, 40))
    return get_voice_path(directory, name)
