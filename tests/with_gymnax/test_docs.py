from tests.promises.test_examples import EXAMPLES, assert_still_runs
from tests.test_docs import PAGE_WITH_GYMNAX, assert_runs, examples


def test_the_examples_run(tmp_path):
    assert_runs("\n".join(examples(PAGE_WITH_GYMNAX)), tmp_path)


def test_the_released_examples_still_run(tmp_path, monkeypatch):
    assert_still_runs(EXAMPLES / f"{PAGE_WITH_GYMNAX.name}.txt", tmp_path, monkeypatch)
