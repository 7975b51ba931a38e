from ai.batch.pace import FIRST_GAP, HALF_LIFE, LONGEST_GAP, Pace


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_refusals_that_come_together_count_once_and_the_longest_pause_holds():
    pace = Pace(Clock())
    for seconds in (3, 10, 1):
        pace.slow_down(seconds)
    assert (pace.held_for, pace.gap) == (10, FIRST_GAP)


def test_the_gap_grows_with_each_new_refusal_up_to_a_limit_and_fades_in_quiet_times():
    clock = Clock()
    pace, gaps = Pace(clock), []
    for _ in range(8):
        pace.slow_down(1)
        clock.now += 1
        gaps.append(pace.gap)
    assert gaps[:3] == [FIRST_GAP, 2 * FIRST_GAP, 4 * FIRST_GAP] and gaps[-1] == LONGEST_GAP
    clock.now += HALF_LIFE
    assert pace.gap == LONGEST_GAP / 2
    clock.now += 20 * HALF_LIFE
    assert (pace.held_for, pace.gap) == (0, 0)
