"""A receipt is a promise: a file is stored whole, or refused with its faults and what to do."""

import pytest
from hosted import Hosted, as_file, content

from parimutuel.server.models import Submission

LONG = "id,output_type,output_type_id,value\n"


def with_round(kind="number", ids="abc", **options):
    hosted = Hosted(kind, **options)
    hosted.open("r1", "\n".join(["id", *ids]))
    return hosted


def faults(hosted, file, who="a"):
    response = hosted.try_to_submit(who, "r1", file)
    assert response.status_code == 422, content(response)
    return response.json()["errors"]


@pytest.mark.parametrize(
    ("good", "stray"),
    [
        ("id,x\na,1\n", "z,2\n"),
        ("id,x\na,1\n", "z,\n"),
        (LONG + "a,mean,NA,1\n", "z,mean,NA,2\n"),
        (LONG + "a,mean,NA,1\n", "z,mean,NA,\n"),
    ],
)
def test_a_row_that_answers_no_question_is_a_fault_and_no_abstention(good, stray):
    hosted = with_round()
    hosted.open("r2", "id\nz\n")
    receipt = hosted.submit("a", "r1", good).json()
    assert receipt["notes"] == [
        "It abstains on 2 of 3 questions.",
        "To be ranked, answer 50% of the scored questions.",
    ]

    (fault,) = faults(hosted, good + stray)
    assert (fault["line"], fault["column"]) == (3, "id")
    assert "'z' is not one of the round's questions" in fault["message"]
    checked = hosted.ask("post", "rounds/r1/check", "a", file=as_file(good + stray))
    assert checked.json()["errors"] == [fault]
    assert [str(kept.receipt) for kept in Submission.objects.all()] == [receipt["receipt"]]


def test_rows_for_other_targets_and_output_types_are_skipped_with_a_note():
    hosted = with_round()
    contest = hosted.contest
    contest.terms_in_hub = {"output_type": "mean", "ids": [""], "target_keys": {"target": "cases"}}
    contest.save()
    file = f"target,{LONG}cases,a,mean,NA,1\ndeaths,z,mean,NA,2\ncases,z,sample,1,3\n"
    receipt = hosted.submit("a", "r1", file).json()
    assert receipt["answered"] == 1
    assert receipt["notes"][:2] == [
        "Passed over 1 row for 'deaths'.",
        "Passed over 1 row for 'sample'.",
    ]
    (fault,) = faults(hosted, file + "cases,z,mean,NA,4\n")
    assert (fault["line"], fault["column"]) == (5, "id")


def test_the_answer_depends_on_the_file_and_the_round_alone():
    hosted = with_round()
    good = "id,x\na,1e9\n"
    bad = "id,x\na,one\nb,2\nz,3\n"

    def answers():
        return hosted.must("post", "rounds/r1/check", "a", file=as_file(good)), faults(hosted, bad)

    before = answers()
    hosted.submit("a", "r1", "id,x\nc,1\n")
    hosted.submit("b", "r1", "id,x\na,1\nb,2\n")
    hosted.truth("r1", "id,truth\na,1\n")
    assert answers() == before
    assert [(fault["line"], fault["column"]) for fault in before[1]] == [(2, "x"), (4, "id")]


@pytest.mark.parametrize(
    ("options", "file"),
    [
        ({}, "id,prediction\na,cat\nb,fox\n"),
        ({}, "id,cat,dog,fox\na,dog,,\nb,fox,,\n"),
        ({"classes": ["no", "yes"]}, "id,prediction\na,yes\nb,no\n"),
        ({"classes": ["0", "1", "2"]}, "id,prediction\na,2\nb,0\n"),
        ({"classes": ["0", "1", "2"]}, "id,prediction\na,1\nb,0\n"),
        ({"kind": "labels"}, "id,labels\na,cat dog\nb,fox\n"),
    ],
)
def test_hard_labels_where_probabilities_are_wanted(options, file):
    (fault,) = faults(with_round(**{"kind": "classes"} | options), file)
    assert "this contest scores probabilities; give the probability of each of" in fault["message"]


@pytest.mark.parametrize(
    ("kind", "file", "line", "number"),
    [
        ("number", "id,x\n2,12,5\n1,7,25\n", 2, "12,5"),
        ("number", "id,x\n3,4\n2,12,5\n1,7,25\n", 3, "12,5"),
        ("number", "id,x\n3,4\n2,12\n1,-7,25\n", 4, "-7,25"),
        ("number", "id,x\n1,2,5\n2,3,25\n", 2, "2,5"),  # Not to be taken for R's row names.
        ("classes", "id,cat,dog,fox\n1,0,5,0,3,0,2\n", 2, "0,2"),
        ("quantiles", "id,0.1,0.5,0.9\n1,1,5,2,5,3,5\n", 2, "3,5"),
    ],
)
def test_decimal_commas_between_commas(kind, file, line, number):
    (fault,) = faults(with_round(kind, ids="123"), file)
    assert fault["line"] == line
    assert f"if {number!r} is one number, write numbers with a decimal point" in fault["message"]


@pytest.mark.parametrize(
    ("n_strays", "last_row", "has_more"), [(100, "", False), (101, "", True), (100, "b,1O", True)]
)
def test_a_list_of_faults_that_is_cut_short_says_so(n_strays, last_row, has_more):
    found = faults(with_round(), "id,x\na,1\n" + "z,1\n" * n_strays + last_row)
    assert sum(fault["line"] is not None for fault in found) == 100
    assert ("there are more faults than these 100" in found[-1]["message"]) == has_more


def test_labels_that_are_also_probabilities_are_taken_with_a_note():
    hosted = with_round("classes", ids="ab", classes=["0", "1"])
    (note,) = hosted.submit("a", "r1", "id,prediction\na,1\nb,0\n").json()["notes"]
    assert "as certainties" in note
