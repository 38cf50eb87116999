"""The names of the entries of PySC2's tables."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


PLAYER_COLUMNS = _names(
    """player_id minerals vespene food_used food_cap food_army food_workers idle_worker_count army_count
    warp_gate_count larva_count"""
)
"""The entries of the table `player`."""

SCORE_COLUMNS = _names(
    """score idle_production_time idle_worker_time total_value_units total_value_structures killed_value_units
    killed_value_structures collected_minerals collected_vespene collection_rate_minerals
    collection_rate_vespene spent_minerals spent_vespene"""
)
"""The entries of the table `score_cumulative`."""

CATEGORY_ROWS = _names(
    """food_used killed_minerals killed_vespene lost_minerals lost_vespene friendly_fire_minerals
    friendly_fire_vespene used_minerals used_vespene total_used_minerals total_used_vespene"""
)
CATEGORY_COLUMNS = _names("none army economy technology upgrade")
VITAL_ROWS = _names("total_damage_dealt total_damage_taken total_healed")
VITAL_COLUMNS = _names("life shields energy")
SELECTION_COLUMNS = _names(
    "unit_type player_relative health shields energy transport_slots_taken build_progress"
)
PRODUCTION_COLUMNS = _names("ability_id build_progress")
COUNT_COLUMNS = _names("unit_type count")
UNIT_COLUMNS = _names(
    """unit_type alliance health shield energy cargo_space_taken build_progress health_ratio shield_ratio
    energy_ratio display_type owner x y facing radius cloak is_selected is_blip is_powered mineral_contents
    vespene_contents cargo_space_max assigned_harvesters ideal_harvesters weapon_cooldown order_length
    order_id_0 order_id_1 tag hallucination buff_id_0 buff_id_1 addon_unit_type active is_on_screen
    order_progress_0 order_progress_1 order_id_2 order_id_3 is_in_cargo buff_duration_remain buff_duration_max
    attack_upgrade_level armor_upgrade_level shield_upgrade_level"""
)
"""The columns of the tables `feature_units` and `raw_units`."""
