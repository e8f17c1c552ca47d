"""The default and the paper's grounding methods share one memory format."""

from helpers import BLUE, GREEN, RED, contains_point, find_peak, make_box, process_synthetic_frame

CUP_BOX = make_box(150, 240)
OBJECTS = (("cup", RED, CUP_BOX), ("bowl", BLUE, make_box(500, 240)), ("laptop", GREEN, make_box(320, 240)))


def test_each_method_reads_lessons_written_by_the_other(make_perceiver):
    for writer_method, reader_method, word in (("paper", "default", "zorp"), ("default", "paper", "wug")):
        with make_perceiver(grounding=writer_method) as perceiver:
            process_synthetic_frame(perceiver, *OBJECTS)
            assert perceiver.hear(f"the cup is {word}").status == "learned"
        with make_perceiver(grounding=reader_method) as perceiver:
            process_synthetic_frame(perceiver, *OBJECTS)
            assert contains_point(CUP_BOX, find_peak(perceiver.hear(f"show me {word}").response_map))
            assert perceiver.hear(f"is the bowl {word}").status == "no"
            assert ("red" in perceiver.vocabulary()) == (reader_method == "default")
