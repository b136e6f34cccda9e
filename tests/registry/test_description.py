import pytest

from cxrflow.registry.connection import connect
from cxrflow.registry.description import LONGEST, Paragraph, plain, rewritten, set_monitoring
from cxrflow.registry.runs import Run
from cxrflow.registry.versions import Reference, require

OLD, NEW = [Paragraph("**Served.**", "It is the champion.")], [Paragraph("**Not served.**", "")]


@pytest.mark.parametrize(
    "edit",
    ["{}\n\nMine.", "Mine.\n\n{}", "{}Mine.", "Mine.{}", "{}\r\n\r\nMine.", "Mine."],
)
def test_what_a_person_wrote_is_kept_and_the_rest_is_replaced(edit):
    after = rewritten(edit.format(rewritten("", OLD)), NEW)
    assert after == rewritten("", NEW) + "\n\nMine."
    assert rewritten(after, NEW) == after


def test_a_paragraph_that_a_person_has_changed_becomes_theirs():
    after = rewritten(rewritten("", OLD).replace("the champion", "my favourite"), NEW)
    assert after.startswith("**Not served.**")
    assert after.endswith("no longer kept up to date:* **Served.** It is my favourite.")
    assert rewritten(after, NEW) == after


@pytest.mark.parametrize("length", [3000, 4000, 4900, LONGEST])
def test_where_room_is_short_a_persons_text_stays_whole(length):
    after = rewritten("x" * length, [Paragraph("**Served.**", "<" * 3000)])
    assert len(after) <= LONGEST
    assert after.endswith("x" * length)
    assert after.startswith("**Served.**") == (length < LONGEST)


def test_plain_text_has_no_markup():
    assert plain("roc_auc: [a](http://b)\n\n_c_", 99) == "roc_auc: &#91;a&#93;(http&#58;//b) &#95;c&#95;"
    assert plain("a<<", 9) == "a&#60;…"


def test_a_monitoring_paragraph_replaces_the_one_before(tracked):
    with connect(tracked) as client:
        client.create_registered_model("m")
        client.create_model_version("m", "x", description=rewritten("Mine.", OLD))
        version, run = require(tracked, Reference.parse("m/1")), Run.start(tracked, "monitor", {})
        for text in "first", "**second**":
            set_monitoring(tracked, version, text, run.id)
        status, monitoring, theirs = client.get_model_version("m", "1").description.split("\n\n")
    assert (status, theirs) == (rewritten("", OLD), "Mine.")
    assert monitoring.startswith("**Monitoring:** &#42;&#42;second&#42;&#42; [The monitor's run](#/experiments/1/runs/")
    assert run.id in monitoring
