from tests.test_docs import PAGE_WITH_GYMNAX, run_examples


def test_the_examples_run(tmp_path):
    result = run_examples(PAGE_WITH_GYMNAX, tmp_path)
    assert result.returncode == 0, result.stderr
