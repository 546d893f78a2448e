"""What users stored with an earlier release must still open, and mean the same."""

import zipfile

import numpy as np
import soundfile
from support import CORPUS, GOLDEN, IDS

import retrellis
from retrellis.alignment.record import unpack_alignments
from retrellis.experiment.planning.lineage import find_lineage
from retrellis.formats.bundle import Bundle

STORED = GOLDEN / "version1"


def test_a_version_1_model_still_gives_its_alignment():
    aligner = retrellis.load(STORED / "model.safetensors")
    block = zipfile.ZipFile(STORED / "alignments.zip").namelist()[0]
    stored = unpack_alignments(Bundle(STORED / "alignments.zip").read(block))[IDS[0]]
    text = (CORPUS / f"{IDS[0]}.lab").read_text()
    found = aligner.align(*soundfile.read(CORPUS / f"{IDS[0]}.flac"), text)
    ends = stored.edges[1:][stored.phones != aligner.spec.silence] / 16_000
    np.testing.assert_allclose([phone.end for phone in found.phones], ends, atol=0.005)


def test_version_1_labels_still_have_their_lineage():
    steps = [step["step"] for step in find_lineage(STORED / "labels.ilab")]
    assert steps[:2] == ["inputs", "flat start"] and steps[-1] == "saved model"
