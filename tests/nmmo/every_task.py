"""A curriculum with every predicate, operator and way to pay, in text that the original can read too."""

ITEMS = ["hat", "spear", "rod", "whetstone", "arrow", "runes", "ration", "potion"]
EVENTS = """eat_food drink_water go_farthest seize_tile score_hit player_kill fire_ammo consume_item give_item
destroy_item harvest_item equip_item loot_item give_gold list_item earn_gold buy_item loot_gold level_up
agent_culled""".upper().split()

FOR_EITHER = [
    "TickGE(num_tick=40)",
    "TickGE()",
    "Success()",
    "StayAlive() * TickGE(num_tick=50)",
    "StayAlive(target='right_team') & TickGE(num_tick=45)",
    "AllDead(target='left_team')",
    "AllDead(target='all_foe_leaders')",
    "CheckAgentStatus(target='all_foes', status='dead')",
    "0.9 * CheckAgentStatus(target=[2, 3, 4], status='alive')",
    "ProtectLeader(target_protect='my_team_leader', target_destroy='all_foe_leaders')",
    "0.5 * CanSeeTile(tile_type='slag') + 0.25 * CanSeeTile(tile_type='ocean')",
    "0.5 * CanSeeAgent(target='left_team_leader') + 0.25 * CanSeeAgent(target='right_team_leader')",
    "0.5 * CanSeeGroup(target='left_team')",
    "OccupyTile(row=8, col=10) | OccupyTile(row=9, col=9) | OccupyTile(row=21, col=12)",
    "DistanceTraveled(dist=20)",
    "AllMembersWithinRange(dist=1) * 0.9",
    "SeizeTile(row=12, col=13, num_ticks=5)",
    "SeizeCenter(num_ticks=5)",
    "SeizeQuadCenter(num_ticks=5, quadrant='second', progress_bonus=0.5)",
    "AttainSkill(skill='mage', level=6, num_agent=2)",
    "AttainSkill(skill='fishing', level=1, num_agent=1)",
    "GainExperience(skill='melee', experience=500, num_agent=3)",
    *(f"CountEvent(event='{event}', N=60)" for event in EVENTS),
    "CountEvent(event='SCORE_HIT', N=3)",
    "ScoreHit(combat_style='range', N=9)",
    "DefeatEntity(agent_type='player', level=2, num_agent=2)",
    "DefeatEntity(agent_type='npc', level=2, num_agent=2)",
    "HoardGold(amount=400)",
    "EarnGold(amount=300)",
    "SpendGold(amount=300)",
    "MakeProfit(amount=100)",
    "0.5 * InventorySpaceGE(space=3)",
    "FullyArmed(combat_style='melee', level=1, num_agent=2)",
    "FullyArmed(combat_style='melee', level=2, num_agent=1)",
    *(f"OwnItem(item='{item}', level=2, quantity=20)" for item in ITEMS[2:5]),
    *(f"EquipItem(item='{item}', level=2, num_agent=5)" for item in ITEMS[:3]),
    *(f"ConsumeItem(item='{item}', level=2, quantity=5)" for item in ITEMS[-2:]),
    *(f"HarvestItem(item='{item}', level=1, quantity=9)" for item in ["wand", "arrow", "ration"]),
    *(f"FireAmmo(item='{item}', level=1, quantity=90)" for item in ITEMS[3:5]),
    *(f"{verb}Item(item='{item}', level=1, quantity=30)" for verb in ("List", "Buy") for item in ITEMS[2:6]),
    "TickGE(num_tick=30) - CountEvent(event='SCORE_HIT', N=8)",
    "TickGE(num_tick=30) & ~CountEvent(event='EAT_FOOD', N=4)",
    "0.1 * TickGE(num_tick=5) + 0.2 * TickGE(num_tick=7) + 0.7 * TickGE(num_tick=9)",
]
PAID_OTHERWISE = [
    {"goal": "CanSeeTile(tile_type='scrub')", "hold_ticks": 4},
    {"goal": "HoardGold(amount=100)", "ongoing": True, "reward_multiplier": 0.25},
    {"goal": "DistanceTraveled(dist=6)", "reward_multiplier": -2.0},
]

EVERY_TASK = [
    *(
        {**entry, "reward_to": reward_to}
        for reward_to in ("team", "agent")
        for entry in [*({"goal": goal} for goal in FOR_EITHER), *PAID_OTHERWISE]
    ),
    {"goal": "ProgressTowardCenter()"},  # the original raises an error for a team
]
