/* The optimiser's passes, one to a file. optimise.c has their order.
 *
 * Each changes a valid plan, in place, into one with the same answer. No pass may make a query fail
 * that would otherwise succeed, so an expression that can fail never moves to where it would see
 * more rows. */
#pragma once

#include "engine/plan/analysis/property.h"
#include "engine/plan/analysis/rewrite.h"

typedef struct {
    Arena *arena;
    const Job *job;
    /* In dependency order. The last is the query itself. */
    ARRAY(SharedPlan *) plans;
    bool joins_are_ordered; /* by pass_join_order, which may be switched off */
    bool weighs_rewrites;   /* likewise, by pass_weigh */
} Optimiser;

/* Returns what takes the place of `node`. */
typedef Node *NodeRewrite(const Optimiser *optimiser, Node *node);

/* Rewrites every node of every plan, each after its inputs. */
void optimiser_rewrite(Optimiser *optimiser, NodeRewrite *rewrite);

void pass_rational(Optimiser *optimiser);
void pass_guard_subqueries(Optimiser *optimiser);
void pass_guard_keys(Optimiser *optimiser);
void pass_inline(Optimiser *optimiser);
void pass_fold(Optimiser *optimiser);
void pass_factor(Optimiser *optimiser);
void pass_imply(Optimiser *optimiser);
void pass_outer_joins(Optimiser *optimiser);
void pass_pushdown(Optimiser *optimiser);
void pass_share_filters(Optimiser *optimiser);
void pass_semi_joins(Optimiser *optimiser);
void pass_prune(Optimiser *optimiser);
void pass_lateral_expand(Optimiser *optimiser);
void pass_pull_up(Optimiser *optimiser);
void pass_decorrelate(Optimiser *optimiser);
void pass_distinct(Optimiser *optimiser);
void pass_join_order(Optimiser *optimiser);
void pass_weigh(Optimiser *optimiser);
void pass_semi_join_reduction(Optimiser *optimiser);
void pass_as_of_subqueries(Optimiser *optimiser);
void pass_or_joins(Optimiser *optimiser);
void pass_array_joins(Optimiser *optimiser);
void pass_range_joins(Optimiser *optimiser);
void pass_group_early(Optimiser *optimiser);
void pass_join_arms(Optimiser *optimiser);
void pass_group_arms(Optimiser *optimiser);
void pass_group_inputs(Optimiser *optimiser);
void pass_group_divisors(Optimiser *optimiser);
void pass_from_statistics(Optimiser *optimiser);
void pass_factor_sums(Optimiser *optimiser);
void pass_percentiles(Optimiser *optimiser);
void pass_count_duplicates(Optimiser *optimiser);
void pass_join_totals(Optimiser *optimiser);
void pass_fetch_late(Optimiser *optimiser);
void pass_ungroup(Optimiser *optimiser);
void pass_partition_top_n(Optimiser *optimiser);
void pass_estimate(Optimiser *optimiser);

/* For passes that change joins after pass_join_order: orders and estimates one tree again. */
Node *optimiser_reorder(const Optimiser *optimiser, Node *node, bool order_shows);

/* Whether a rewrite that adds steps saves clearly more than it costs. Always true if pass_weigh is
 * disabled, which lets tests reach such rewrites with small tables. */
bool optimiser_is_worthwhile(const Optimiser *optimiser, double saving, double cost);

/* Fails unless every column is defined once and is offered where it is read. */
bool optimiser_verify(Optimiser *optimiser, GError **error);
