"""`ripeness-open` on fruits of which it has seen no photo. It is retrained without each training fruit."""

from statistics import fmean

from scripts.build_zoo import CREDITS, train, zero_shot_accuracy

import fruitzoo
from benchmarks import data_folder, print_header, print_row

if __name__ == "__main__":
    data, scores = data_folder(), {}
    for fruit in sorted([*CREDITS, "coffee", "tomato"]):
        grader = train("ripeness-open", data, without=fruit) if fruit in CREDITS else fruitzoo.load("ripeness-open")
        scores[fruit] = 100 * zero_shot_accuracy(grader, data, fruit)
    print_header("Zero-shot accuracy, %", [*scores, "Mean"])
    print_row(*scores.values(), fmean(scores.values()))
