from examples.demo import demo


def test_the_demo_says_that_its_fruit_is_drawn_and_can_run_again(tmp_path, capsys):
    for _ in range(2):
        demo(None, None, tmp_path)
        printed = capsys.readouterr().out
        assert "drawn by fruitzoo" in printed
        assert "Accuracy on 15 test photos: 100%" in printed
