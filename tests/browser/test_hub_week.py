"""A week in the life of a hub: one link, one file from each team, and one file of truth."""

import os
import subprocess
import sys
from pathlib import Path

import hubs
import pandas as pd
import pytest
from browsing import choose, first_organiser, follow, look, make_account, press, says
from hosted_hub import KINDS, OPEN, write_hub_under_way
from live import Server
from playwright.sync_api import expect

WEEK = hubs.ROUNDS.index(OPEN)


def test_a_week_in_the_life_of_a_hub(folder, visit):
    write_hub_under_way()
    with Server(folder / "server") as server:
        host = first_organiser(server, visit)
        make_the_hub(host)
        follow(host, "People")
        press(host, "Make a link for entrants")
        team = visit(host.locator("#secret").input_value(), has_scripts=False)
        join_and_submit(team)
        submit_by_script(host, server)
        close_the_round(host)
        follow(host, "Rounds and truth")
        choose(host, "Time series", oracle_output())
        press(host, "Upload the series")

        for contest in ("flu-cases", "flu-trend"):
            standings = server.standings(contest)
            assert standings["market"]["score"] > 0
            scores = {row["name"]: row["score"] for row in standings["entrants"] if row["rank"]}
            assert scores.keys() == {"a-good", "b-fair"}
            if contest == "flu-cases":
                assert scores["a-good"] == pytest.approx(weighted_interval_score("a-good"))
        follow(team, "Overview")
        expect(team.locator("main")).not_to_contain_text("Not scored yet")
        own_row = team.get_by_role("region", name="Models").get_by_role("row", name="a-good")
        expect(own_row.get_by_role("link")).to_have_count(2)
        look(team, "hub")
        for name in ("Settings", "Log", "Rounds"):
            follow(host, name)
            look(host, f"hub-{name.lower()}")


def make_the_hub(host):
    follow(host, "New hub")
    host.get_by_label("Name", exact=True).fill("flu")
    host.get_by_label("tasks.json").set_input_files("hub/hub-config/tasks.json")
    look(host, "new-hub")
    press(host, "Preview the hub")
    says(host, "Nothing is made yet")
    look(host, "new-hub-preview")
    press(host, "Make the hub")
    says(host, "flu has 2 new rounds")
    look(host, "hub-manage")


def weekly_file(model):
    path = Path(f"{OPEN}-{model}.csv")
    hubs.write(path, hubs.submission(model, WEEK, KINDS))
    return path


def join_and_submit(team):
    says(team, "You are invited to enter this hub")
    make_account(team, "team")
    team.get_by_label("Model's name").fill("a-good")
    press(team, "Enter this model")
    team.get_by_label("Forecasts").set_input_files(weekly_file("a-good"))
    press(team, "Submit")
    says(team, f"Submitted to {OPEN}. Your receipt is")
    says(team, "cases: 6 of 6")
    says(team, "trend: 6 of 6")
    look(team, "hub-submit")


def submit_by_script(host, server):
    host.get_by_label("Name", exact=True).fill("b-fair")
    press(host, "Add the entrant")
    says(host, "The token for b-fair")
    look(host, "hub-people")
    command = [sys.executable, "-m", "parimutuel", "submit", weekly_file("b-fair")]
    token = {"PARIMUTUEL_TOKEN": host.locator("#secret").input_value()}
    address = f"{server.address}/hubs/flu/"
    subprocess.run([*command, "--to", address], env=os.environ | token, check=True)


def close_the_round(host):
    follow(host, "Rounds and truth", OPEN)
    says(host, "2 entrants have submitted")
    look(host, "hub-round")
    host.get_by_text("Close it now").click()
    press(host, "Close the round")
    says(host, f"{OPEN} is closed")


def oracle_output():
    """Every trend was flat."""
    truth = hubs.TRUTH.rename(columns={"observation": "oracle_value"})
    tables = [truth.assign(target="cases", output_type="quantile", output_type_id="NA")]
    for trend in hubs.TRENDS:
        category = truth.assign(target="trend", output_type="pmf", output_type_id=trend)
        tables.append(category.assign(oracle_value=float(trend == "flat")))
    return pd.concat(tables)


def weighted_interval_score(model):
    rows = hubs.submission(model, WEEK, ("quantile",)).merge(hubs.TRUTH)
    error = rows.observation - rows.value
    level = rows.output_type_id.astype(float)
    return 2 * (error * (level - (error < 0))).mean()
