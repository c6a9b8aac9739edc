"""Which tests `make test` runs, and which it leaves to `make test-slow`."""

from fnmatch import fnmatchcase

# These compile every rule, or start clusters and servers.
SLOW = {"experts", "games", "release", "cluster", "server", "test_serve.py"}
# These play hundreds of contests, and run whole commands on every kind of wild cell.
SLOW_FILES = {"workflows/test_wrecking.py", "targets/test_wild_table.py"}

# Of those, `make test` runs these, so that it tries every package. Each is quick, and compiles
# little that the other tests do not. A file has patterns for the names of its tests.
QUICK = {
    "experts/test_experts.py": ["test_predicting_changes_nothing", "test_tables_are_matched_*"],
    "experts/test_migration.py": ["test_the_books_*-rule-auto]"],
    "experts/test_oracle.py": ["test_the_best_sequence_*", "test_bad_input*"],
    "experts/test_saving.py": ["test_a_spoilt_file_*", "test_a_save_that_fails_*"],
    "experts/test_wagering.py": ["test_payments_follow_the_formula_*", "test_bad_wagers*"],
    "experts/test_wild.py": ["test_a_service_sets_aside_*"],
    "games/test_players.py": ["test_the_gap_in_self_play_*-regret-matching]", "test_bad_options*"],
    "games/test_solver.py": ["test_games_with_nothing_to_decide", "test_bad_input*"],
    "release/test_interface.py": ["test_signatures_*", "test_flags_*"],
    "release/test_saved.py": ["test_it_carries_on_*-market-features]", "test_it_carries_on_*-run]"],
    "server/test_access.py": ["test_api?World-*"],
    "server/test_forms_act_once.py": ["test_every_form_in_the_templates_*"],
    "server/test_rules.py": [
        "test_scores_are_mean_losses_*",
        "test_a_receipt_is_a_promise",
        "test_predictions_are_sealed_*",
    ],
    "test_serve.py": ["test_the_client_takes_and_returns_frames"],
}


def is_slow(file, name):
    """`file` is the test's path within this folder, and `name` includes its parameters."""
    is_chosen = any(fnmatchcase(name, pattern) for pattern in QUICK.get(file, ()))
    return (file.split("/")[0] in SLOW or file in SLOW_FILES) and not is_chosen
