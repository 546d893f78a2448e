"""From a checked corpus and its features to a dataset, unless a check has found an error."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from retrellis.acoustic_model.config import ModelConfig
from retrellis.align.refine import DEVIATIONS
from retrellis.arrays import Matrix
from retrellis.corpus.blocks import id_hash
from retrellis.corpus.settings import CorpusSettings
from retrellis.corpus.utterance import find_overlaps, find_tier_prefixes
from retrellis.dataset.dataset import Cut, CutBlock, Dataset, DatasetInfo, Role, SkippedUtterance
from retrellis.dataset.features import FeatureSource
from retrellis.dataset.index import CorpusIndex, data_settings
from retrellis.dataset.ivectors import IvectorTable
from retrellis.dataset.settings import DataSettings
from retrellis.features.sfa import LAG, fit_sfa
from retrellis.files import digest_value
from retrellis.findings import CheckError, Finding, Severity, count_errors, error, rejections
from retrellis.formats.scores import SCORE_FORMATS
from retrellis.lexicon.phone_groups import strip_variants
from retrellis.lexicon.variant_rules import VariantRules
from retrellis.validate.corpus import CheckedCorpus
from retrellis.validate.features import FeatureSurvey, check_features

FEWEST_TO_HOLD_OUT = 5  # a smaller corpus cannot spare an utterance
_MAX_HELD_OUT = 500  # utterances
_SFA_UTTERANCES = 1000


def refuse_errors(
    checked: CheckedCorpus, findings: Sequence[Finding], index: CorpusIndex, settings: DataSettings
) -> None:
    """Raise CheckError if there are errors, or if too little of the corpus is left."""
    rejected, total, errors = rejections(findings), checked.num_inputs(findings), []
    if not total:
        if not count_errors(findings):
            problem = "it holds no utterances" if index.archive else "there are no recordings in it"
            errors = [error("corpus", index.archive or settings.corpus, problem)]
    elif len(rejected) == total:
        errors = [error("corpus", "too many faults", f"none of the {total} inputs can be used")]
    else:
        counted = len(rejected.keys() - checked.test_ids)
        errors = check_share_left_out(counted, total, settings.max_rejected)
        if not errors and settings.trains and checked.train_ids <= rejected.keys():
            errors = [error("corpus", "train_list", "no utterance is left to train on")]
    if errors or count_errors(findings):
        raise CheckError([*findings, *errors])


def check_share_left_out(counted: int, total: int, most: float) -> list[Finding]:
    problem = (
        f"{counted} of {total} inputs are left out, which is more than max_rejected "
        f"({most}) allows; fix them, or raise it"
    )
    return [error("corpus", "too many faults", problem)] if counted > most * total else []


def build_dataset(
    checked: CheckedCorpus,
    index: CorpusIndex,
    features: FeatureSource,
    settings: DataSettings,
    saved: ModelConfig | None = None,
    threads: int = 1,
) -> Dataset:
    """Read the features once, for CMVN and the last checks. Raises CheckError."""
    survey = FeatureSurvey(index, features, checked.findings, checked.train_ids, threads)
    refuse_errors(checked, survey.findings, index, settings)
    utterances, rejected = index.utterances(), rejections(survey.findings)
    kept = [utterance for utterance in utterances if utterance.id not in rejected]
    speakers = {one.id: one.speaker for one in kept if one.id in checked.train_ids}
    roles = dict.fromkeys(speakers, Role.TRAIN) | dict.fromkeys(checked.test_ids, Role.TEST)
    roles |= dict.fromkeys(_choose_held_out(speakers, settings), Role.HELD_OUT)
    overlaps, prefixes = find_overlaps(utterances), find_tier_prefixes(kept)
    cuts, skipped = dict[str, Cut](), list[SkippedUtterance]()
    for utterance in utterances:
        id, position = utterance.id, len(cuts) + len(skipped)
        if id not in rejected:
            cuts[id] = survey.make_cut(
                utterance,
                position,
                role=roles.get(id, Role.OTHER),
                words=checked.words.get(id),
                sentences=tuple(checked.sentences.get(id, ())),
                label_index=checked.label_indices.get(id),
                reference=checked.references.get(id),
                overlaps=overlaps.get(id, ()),
                tier_prefix=prefixes.get(id, ""),
            )
        elif index.archive is not None and (frames := checked.frames[id]):
            skipped.append(SkippedUtterance(id, position, frames, checked.label_indices.get(id)))
    blocks = survey.make_blocks(cuts)
    changes = {
        "skip_weight": checked.skip_weight,
        "phonology": checked.phonology,
        "uses_g2p": settings.guess_pronunciations,
        "encoder": index.encoder,
    }
    config = saved or _make_config(checked, index, survey, settings, blocks, features)
    digests = {"phoneset": digest_value(config.phoneset), **index.digests}
    del digests["faults"]  # their text holds paths
    digests["settings"] = digest_value(data_settings(settings, index))
    info = DatasetInfo(
        config=config.model_copy(update=changes),
        num_inputs=checked.num_inputs(survey.findings),
        rejected=rejected,
        num_excused=len(rejected.keys() & checked.test_ids),
        skipped=skipped,
        oov_counts=dict(sorted(checked.oov_counts.items())),
        findings=survey.findings,
        lineage_step={"step": "inputs", **digests},
        varies=settings.varies,
        variant_rules=VariantRules(rules=checked.variant_rules, silence=config.silence_phone or ""),
    )
    ivectors = IvectorTable.open(settings)
    return Dataset(info, blocks, index.blocks, features, ivectors, checked.lexicon, checked.units)


def _make_config(
    checked: CheckedCorpus,
    index: CorpusIndex,
    survey: FeatureSurvey,
    settings: DataSettings,
    blocks: Mapping[str, CutBlock],
    features: FeatureSource,
) -> ModelConfig:
    assert survey.global_cmvn is not None
    phoneset, lexicon, bases = checked.phoneset, checked.lexicon, None
    if settings.share_variants and lexicon and (lexicon.spelling or not lexicon.by_letters):
        names = strip_variants(phoneset)
        bases = [names.index(name) for name in names]
    has_speakers = any(cut.speaker for block in blocks.values() for cut in block.cuts)
    config = ModelConfig(
        phoneset=phoneset,
        silence=checked.silence,
        refinement_deviations=DEVIATIONS,
        uses_landmarks=True,
        states_per_phone=checked.states_per_phone,
        skip_weight=checked.skip_weight,
        pause_weight=settings.pause_weight,
        clock=index.clock,
        frontend=index.frontend,
        cmvn=survey.global_cmvn,
        cmvn_per_speaker=settings.normalise == "speaker" and has_speakers,
        ivector_cmvn=checked.ivector_cmvn,
        directions=settings.preproc.directions().tolist(),
        bases=bases,
        special=tuple(n for n, name in enumerate(phoneset) if name in settings.special_phones),
    )
    if index.frontend is not None:
        return config

    # Ready-made features have no known cepstra, so Gaussians see their slowest directions.
    stride = max(sum(len(block.cuts) for block in blocks.values()) // _SFA_UTTERANCES, 1)

    def sample() -> Iterator[Matrix]:
        for name, block in blocks.items():
            cuts = [cut for cut in block.cuts if cut.role is Role.TRAIN][::stride]
            for cut, raw in zip(cuts, features.read(name, [cut.row for cut in cuts]), strict=True):
                yield config.make_input(raw, block.cmvn[cut.speaker]).features

    directions = fit_sfa(sample(), config.width, max(int(index.clock.seconds_to_frames(LAG)), 1))
    return config.model_copy(update={"directions": directions.T.tolist()})


def _choose_held_out(speakers: Mapping[str, str], settings: DataSettings) -> set[str]:
    """Choose among these ids. For recognition, whole speakers are held out if there are enough."""
    if not settings.held_out or not settings.trains or len(speakers) < FEWEST_TO_HOLD_OUT:
        return set()
    count = min(max(round(settings.held_out * len(speakers)), 1), _MAX_HELD_OUT)
    order, sizes = partial(id_hash, salt="held out"), Counter(speakers.values())
    chosen, total = set(), 0
    if settings.recognises and len(sizes) >= FEWEST_TO_HOLD_OUT:
        for speaker in sorted(sizes, key=order):
            if total < count and total + sizes[speaker] <= max(2 * count, len(speakers) / 4):
                chosen.add(speaker)
                total += sizes[speaker]
    by_speaker = {id for id, speaker in speakers.items() if speaker in chosen}
    return by_speaker or set(sorted(speakers, key=order)[:count])


def build_scoring_set(
    name: str,
    index: CorpusIndex,
    features: FeatureSource,
    settings: CorpusSettings,
    config: ModelConfig,
    *,
    format: str,
    max_rejected: float,
    threads: int = 1,
) -> Dataset:
    """Make a dataset for frame scores. They need no transcript, so only features are checked."""
    utterances = index.utterances()
    ids = dict.fromkeys(utterance.id for utterance in utterances)
    findings, _ = check_features(index, settings, config)
    findings = [one for one in findings if one.check != "data directory" or one.subject not in ids]
    survey = FeatureSurvey(index, features, findings, (), threads)
    findings, rejected = survey.findings, rejections(survey.findings)
    total = len(ids.keys() | rejected.keys())
    if format.startswith("ark"):
        problem = "its id has a space, which an ark cannot hold; rename it, or infer to npz"
        findings += [error("ids", id, problem) for id in ids if id.split() != [id]]
    if index.archive and not SCORE_FORMATS[format].has_ids:
        problem = f"without it, the later utterances would shift, since {format} has no ids"
        findings += [error("ids", id, problem) for id in rejected if id in ids]
    if len(rejected) == total or len(rejected) > max_rejected * total:
        problem = f"{len(rejected)} of its {total} inputs are left out; see max_rejected"
        findings.append(error("corpus", name, problem))
    if count_errors(findings):
        faults = [finding for finding in findings if finding.severity != Severity.NOTE]
        raise CheckError(faults, f"The set {name!r} of infer cannot be scored.")
    kept = (utterance for utterance in utterances if utterance.id not in rejected)
    cuts = {one.id: survey.make_cut(one, position) for position, one in enumerate(kept)}
    info = DatasetInfo(config=config, num_inputs=total, rejected=rejected)
    ivectors = IvectorTable.open(settings)
    return Dataset(info, survey.make_blocks(cuts), index.blocks, features, ivectors)
