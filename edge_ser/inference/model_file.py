"""The model file: a TFLite flatbuffer, followed by a zip of its metadata and further networks."""

import io
import zipfile
import zlib
from dataclasses import dataclass, field, replace

import msgspec

from edge_ser.errors import EdgeSerError
from edge_ser.inference.metadata import Metadata, Stage

FORMAT_VERSION = 4
_METADATA_MEMBER = "edge-ser.json"
_MAX_METADATA_BYTES = 10_000_000


@dataclass(frozen=True)
class ModelFile:
    """The parts of a model file, in memory."""

    network: bytes  # The always-on network. It comes first, so any interpreter opens the file.
    metadata: Metadata
    stages: dict[str, bytes] = field(default_factory=dict)  # Flatbuffers of `metadata.stages`.

    def with_stage(self, name: str, stage: Stage, flatbuffer: bytes) -> "ModelFile":
        """Return a copy with this stage added, or replacing the stage of the same name."""
        metadata = replace(self.metadata, stages=self.metadata.stages | {name: stage})
        return ModelFile(self.network, metadata, self.stages | {name: flatbuffer})

    def to_bytes(self) -> bytes:
        """Serialize it in the current format. Equal parts give equal bytes."""
        envelope = {
            "format_version": FORMAT_VERSION,
            "network_crc32": zlib.crc32(self.network),
            "metadata": self.metadata,
        }
        file = io.BytesIO(self.network)
        with zipfile.ZipFile(file, "a") as archive:  # A bare `ZipInfo` has a constant date.
            for name in self.metadata.stages:
                archive.writestr(zipfile.ZipInfo(f"{name}.tflite"), self.stages[name])
            text = msgspec.json.encode(envelope)
            archive.writestr(zipfile.ZipInfo(_METADATA_MEMBER), text, zipfile.ZIP_DEFLATED)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "ModelFile":
        """Parse a file of any format up to `FORMAT_VERSION`.

        Raises:
            EdgeSerError: The file is damaged, or newer.
        """
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                with archive.open(_METADATA_MEMBER) as member:
                    envelope = msgspec.json.decode(member.read(_MAX_METADATA_BYTES))
                version = envelope["format_version"]
                if version <= FORMAT_VERSION:
                    network = content[: archive.infolist()[0].header_offset]
                    if zlib.crc32(network) != envelope["network_crc32"]:
                        raise ValueError("the network's checksum differs from network_crc32")
                    metadata = msgspec.convert(envelope["metadata"], Metadata)
                    stages = {
                        name: _read_uncompressed(archive, f"{name}.tflite")
                        for name in metadata.stages
                    }
                    return cls(network, metadata, stages)
        except Exception as error:  # Damage surfaces from zipfile, zlib and JSON in a dozen types.
            raise EdgeSerError(
                f"damaged, or not an edge-ser model ({error}); "
                "copy it again or run `edge-ser convert`"
            ) from None
        raise EdgeSerError(
            f"model format {version} is newer than this edge-ser reads ({FORMAT_VERSION}); "
            "upgrade edge-ser"
        )


def _read_uncompressed(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:  # It could unpack to any size.
        raise ValueError(f"{name} is compressed")
    return archive.read(name)
