"""A sentence or two on how a period compares with usual, in household wording."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

from edge_ser.home.history.records import HOUSEHOLD, Selection
from edge_ser.home.history.store import History
from edge_ser.home.insights.baseline import Comparison, compare_period
from edge_ser.home.insights.episodes import Episode, find_episodes
from edge_ser.home.insights.formatting import (
    describe_mood,
    format_clock_time,
    format_count,
    format_duration,
    format_list,
)
from edge_ser.home.insights.mood_history import MoodHistory
from edge_ser.home.insights.moods import MOODS
from edge_ser.home.insights.report import Report
from edge_ser.home.insights.trend import TREND_WEEKS, compute_trends, find_significant_moods
from edge_ser.home.system.local_time import TimeRange, get_midnight_ms
from edge_ser.inference.prediction import UNCERTAIN

_MIN_FACTOR = 2
# The least excess in a day. For more days, these grow with the square root of their number.
_MIN_EXCESS_SPEECH_S = 180
_MIN_EXCESS_SOUNDS = 8
_SOUND_NOUNS = {"scream": "screaming"}
_NO_LISTENING = "It has not listened in the past week."


def build_period_headline(
    history: History, report: Report, episodes: Sequence[Episode] | None = None
) -> str:
    """Return what stands out in the period of `report`, or that nothing does.

    Args:
        episodes: The period's, if they are at hand. Otherwise those of a day or a week are read,
            and the sentence for a month or a year makes no claim about episodes.
    """
    comparison, period = report.comparison, report.period
    is_current = report.first_day <= date.today() < report.next_day
    name = f"{'this' if is_current else 'that'} {period}".replace("this day", "today")
    if episodes is None and period in ("day", "week"):
        episodes = list(
            find_episodes(history, comparison.range, report.selection, False, report.mood_history)
        )
    counted = [episode for episode in episodes or () if not episode.mark]
    findings = [
        *_describe_moods(report.significant_moods),
        *_describe_weeks(report),
        *_describe_episodes(
            counted, report.significant_moods, comparison.range if period == "day" else None
        ),
        *_describe_totals(comparison, counted, report.significant_moods),
    ]
    if findings:
        return f"{name.capitalize()}: {format_list(findings)}."
    if not comparison.listening_s:
        return f"It has not listened {name}." if is_current else f"It did not listen {name}."
    if not comparison.baseline:
        return comparison.note or ""
    return (
        f"Nothing stands out {name}." if episodes is not None else f"Overall, {name} is as usual."
    )


def build_headline(history: History, selection: Selection = HOUSEHOLD) -> str:
    """Return what stands out today and in the past seven days, or that nothing does."""
    today, week = (_compare_last_days(history, count, selection) for count in (1, 7))
    if not week.listening_s:
        return _NO_LISTENING
    mood_history = MoodHistory(history, week.range)
    series = mood_history.compute_daily_means(selection)
    moods = find_significant_moods(series, *_get_last_days(7))
    episodes = list(find_episodes(history, week.range, selection, mood_history=mood_history))
    episodes_today = [episode for episode in episodes if episode.range.overlaps(today.range)]
    findings = {
        "Today": [
            *_describe_episodes(episodes_today, {}, today.range),
            *_describe_totals(today, episodes_today, {}),
        ],
        "In the past week": [
            *_describe_moods(moods),
            *_describe_episodes(episodes if episodes != episodes_today else [], moods),
            *_describe_totals(week, episodes, moods),
        ],
    }
    sentences = [f"{when}: {format_list(found)}." for when, found in findings.items() if found]
    if not today.listening_s:
        sentences.insert(0, "It has not listened today.")
    elif not today.baseline and today.note:
        sentences.append(today.note)
    elif not findings["Today"]:
        is_week_usual = week.is_complete and not sentences
        sentences.insert(0, f"Nothing stands out today{' or this week' * is_week_usual}.")
    return " ".join(sentences)


def build_weekly_summary(
    history: History, selection: Selection = HOUSEHOLD, speakers: Collection[str] | None = None
) -> str:
    """Return the last seven days in full: speech, listening, moods, episodes and what stands out.

    Args:
        speakers: The only people whom it may name. By default, everyone.
    """
    week, (first_day, next_day) = _compare_last_days(history, 7, selection), _get_last_days(7)
    if not week.listening_s:
        return _NO_LISTENING

    def may_name(speaker: str | None) -> bool:
        return speaker is None or speakers is None or speaker in speakers

    week_starts = [first_day - timedelta(weeks=age) for age in reversed(range(TREND_WEEKS))]
    mood_history = MoodHistory(
        history, TimeRange(get_midnight_ms(week_starts[0]), week.range.end_ms)
    )
    series = {
        k: one for k, one in mood_history.compute_daily_means(selection).items() if may_name(k)
    }
    moods = find_significant_moods(series, first_day, next_day)
    trends = [trend for trend in compute_trends(series, week_starts) if trend.speaker in moods]
    episodes = [
        replace(episode, speakers=tuple(filter(may_name, episode.speakers)))
        for episode in find_episodes(history, week.range, selection, mood_history=mood_history)
    ]
    unusual = [
        *(trend.description for trend in trends if trend.description),
        *_describe_totals(week, episodes, moods),
    ]
    [totals] = history.read_totals([week.range], selection)
    speech, listening = map(format_duration, (totals.speech_ms.total() / 1000, week.listening_s))
    sentences = [f"This week: {speech} of talk in {listening} of listening."]
    if findings := format_list([*unusual, *_describe_episodes(episodes, moods)]):
        sentences.append(f"{findings[0].upper()}{findings[1:]}.")
    if week.is_complete and not unusual:
        sentences.append("Otherwise nothing stands out." if episodes else "Nothing stands out.")
    return " ".join(sentences)


def _get_last_days(count: int) -> tuple[date, date]:
    tomorrow = date.today() + timedelta(1)
    return tomorrow - timedelta(count), tomorrow


def _compare_last_days(history: History, count: int, selection: Selection) -> Comparison:
    return compare_period(history, *_get_last_days(count), selection)


def _describe_moods(moods: Mapping[str | None, str]) -> Iterator[str]:
    for speaker, label in moods.items():
        yield describe_mood(label, [speaker] if speaker else [])


def _describe_weeks(report: Report) -> Iterator[str]:
    """Yield the moods that stand out in some weeks of a month or a year, but not in the whole."""
    if report.period not in ("month", "year"):
        return
    for trend in report.trends:
        # A week belongs to the period that holds its Thursday.
        week_counts = Counter(
            label
            for week in trend.weeks
            for label in week.significant
            if report.first_day <= week.first_day + timedelta(3) < report.next_day
        )
        for label, count in week_counts.items():
            if label != report.significant_moods.get(trend.speaker):
                mood = describe_mood(label, [trend.speaker] if trend.speaker else [])
                yield f"{mood} in {format_count(count, 'week')}"


def _describe_episodes(
    episodes: Sequence[Episode], moods: Mapping[str | None, str], day: TimeRange | None = None
) -> Iterator[str]:
    """Yield a phrase for each kind of episode. For a `day`, a single one has its times."""
    by_description = defaultdict(list)
    for episode in episodes:
        is_repetition = episode.label in moods.values()  # The mood's phrase has named them.
        by_description[episode.label if is_repetition else episode.description].append(episode)
    for description, (first, *others) in by_description.items():
        start, end = map(format_clock_time, first.range)
        if others or not day:
            if first.has_baseline and first.label not in moods.values():
                yield f"{description} in {format_count(1 + len(others), 'episode')}"
            else:
                yield format_count(1 + len(others), f"{first.label} episode")
        else:
            start += " the day before" * (first.range.start_ms < day.start_ms)
            end += " the next day" * (first.range.end_ms > day.end_ms)
            times = f"since {start}" if first.ongoing else f"from {start} to {end}"
            yield f"{description} {times}"


def _describe_totals(
    comparison: Comparison,
    episodes: Sequence[Episode],
    moods: Mapping[str | None, str],
) -> Iterator[str]:
    """Yield the speech, labels and sounds that stand out, less what `episodes` and `moods` say."""
    speech, baseline = comparison.speech, comparison.baseline
    if speech.is_significant and speech.baseline_s:
        yield _describe_speech_ratio(speech.speech_s / speech.baseline_s)
    if not (baseline and baseline.totals and baseline.compared_totals and baseline.compared_range):
        return
    usual, totals, compared = baseline.totals, baseline.compared_totals, baseline.compared_range
    scale = max(1, comparison.hours.count_listening_days(compared)) ** 0.5
    reported = {episode.label for episode in episodes} | set(moods.values())
    skipped = {"neutral", UNCERTAIN, *(mood.emotion for mood in MOODS if mood.label in reported)}
    for label, speech_ms in totals.speech_ms.most_common():
        usual_ms = totals.speech_ms.total() * usual.speech_ms[label] / usual.speech_ms.total()
        min_excess_ms = 1000 * scale * _MIN_EXCESS_SPEECH_S
        if label not in skipped and _is_excessive(speech_ms, usual_ms, min_excess_ms):
            yield f"more {label} speech than usual"
    expected_s, min_excess = comparison.estimate_speech_s(compared) or 0, scale * _MIN_EXCESS_SOUNDS
    for sound in sorted({*totals.sounds, *usual.sounds}):
        count, usual_count = totals.sounds[sound], baseline.estimate_sound_count(sound, expected_s)
        if _is_excessive(count, usual_count or 0, min_excess):
            yield f"more {_SOUND_NOUNS.get(sound, sound)} than usual"
        elif sound == "laughter" and _is_excessive(usual_count or 0, count, min_excess):
            yield "less laughter than usual"


def _describe_speech_ratio(ratio: float) -> str:
    if ratio < 0.05:
        return "hardly any talk" if ratio else "no talk at all"
    if ratio >= 2:
        return f"{ratio:.1f} times the usual talk"
    return f"{abs(ratio - 1):.0%} {'less' if ratio < 1 else 'more'} talk than usual"


def _is_excessive(value: float, reference: float, min_excess: float) -> bool:
    return value >= _MIN_FACTOR * reference and value - reference >= min_excess
