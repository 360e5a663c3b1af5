/* Emits the code for one tuple: expressions, rows and aggregate states. The loop drivers in cpu/
 * and gpu/ decide where the tuples come from. */
#pragma once

#include "engine/codegen/ir/builder.h"

/* expression.c, arithmetic.c, call.c and loop.c: the expression emitter. */

Operand emit_expr(Emitter *e, const PhysicalExpr *pexpr);
/* As emit_expr, but remembers only the result for reuse, not its subexpressions. */
void emit_expr_alone(Emitter *e, const PhysicalExpr *pexpr);
/* Whether all are true. A condition that can fail runs only if those before it were true. */
Ir emit_conditions(Emitter *e, PhysicalExprList conditions);
/* `kind` is a comparison. The operands' NULL flags are ignored. */
Ir emit_compare(Emitter *e, PhysicalExprKind kind, Operand a, Operand b);
Ir emit_not_distinct(Emitter *e, Operand a, Operand b);
Operand emit_constant(Emitter *e, const PhysicalType *ptype, Value value);
/* The width in which integers of `range` are computed. */
int emit_bits(const Emitter *e, Range range);
Ir emit_is_infinite(Emitter *e, Ir real);
Operand emit_arithmetic(Emitter *e, const PhysicalExpr *pexpr);
Operand emit_to_double(Emitter *e, const PhysicalExpr *pexpr);
Operand emit_digit(Emitter *e, const PhysicalExpr *pexpr);
Operand emit_rest(Emitter *e, const PhysicalExpr *pexpr);
Operand emit_call(Emitter *e, const PhysicalExpr *pexpr);
Operand emit_loop(Emitter *e, const PhysicalExpr *loop);
/* Makes `operand` the value of the expression, until ir_forget. */
void emit_remember(Emitter *e, const PhysicalExpr *pexpr, Operand operand);
/* For code that uses the scratch buffer: makes each tuple start with that empty. */
void emit_scratch_reset(Emitter *e);
/* If `pexpr` is long text, suspends the kernel of a cancelled query. Call it before work that grows
 * with the text's length: a morsel of such values could otherwise take minutes. */
void emit_cancel_check(Emitter *e, const PhysicalExpr *pexpr);
bool pexpr_may_be_long_text(const PhysicalExpr *pexpr);
/* `cause` is as in Failure. */
void emit_fail_if(Emitter *e, Ir condition, Place place, const char *cause);

/* row.c: values in chunks and rows. */

/* Converts the stored representation of an integer or a double to an Operand, and back. */
Operand emit_unpack(Emitter *e, const PhysicalType *ptype, Ir stored);
Ir emit_pack(Emitter *e, const PhysicalType *ptype, Operand operand);
IrType emit_stored_type(const Emitter *e, const PhysicalType *ptype);
/* The address of a PEXPR_CHUNK's chunk, and its value in the current row. */
Ir emit_chunk(Emitter *e, const PhysicalExpr *pexpr);
Operand emit_chunk_value(Emitter *e, const PhysicalExpr *pexpr);
Operand emit_block_text(Emitter *e, Ir block, Ir index, bool nullable);
Ir emit_stream_row(Emitter *e, int stream);
Operand emit_load(Emitter *e, Ir row, const Field *field);
/* Stores a reference to text, not a copy. */
void emit_store(Emitter *e, Ir row, const Field *field, Operand operand);
Ir emit_hash(Emitter *e, PhysicalExprList keys);
/* The keys as a perfect hash, less than group_domain. A vector has a byte for each. */
Ir emit_group_index(Emitter *e, PhysicalExprList keys);
/* The inverse: makes emit_expr give each key's value at that index. */
void emit_keys_of_index(Emitter *e, PhysicalExprList keys, Ir index);
/* The bytes that are free at a PageCursor. */
Ir emit_room(Emitter *e, Ir cursor);
/* These two allocate a row, and a copy of any text, at the cursor. There must be room. */
Ir emit_take_row(Emitter *e, Ir cursor, int size);
void emit_store_copy(Emitter *e, Ir cursor, Ir row, const Field *field, Operand operand);
/* Stops with KERNEL_NEED_PAGE unless `cursor` has `size` bytes free. */
void emit_reserve(Emitter *e, Ir cursor, Ir size);
/* Appends the pipeline's assignments as a new row, with `hash` as its header if the step has one.
 */
Ir emit_append(Emitter *e, Ir hash);

/* state.c: aggregate states. */

typedef struct {
    Operand slots[STATE_MAX_SLOTS];
} StateValue;

typedef enum {
    MERGE_OWNING,        /* text is copied to the frame's heap */
    MERGE_BORROWING,     /* text stays where it is */
    MERGE_ATOMIC,        /* other threads merge into the same row; see state_merges_atomically */
    MERGE_ATOMIC_SHARED, /* the same, for a row in a block's shared memory */
} MergeMode;

/* The states that the current tuple contributes, and the states stored in a row. */
StateValue *emit_state_inputs(Emitter *e, StateList states);
StateValue *emit_state_load(Emitter *e, StateList states, Ir row);
void emit_state_reset(Emitter *e, StateList states, Ir row);
void emit_state_merge(Emitter *e, StateList states, Ir row, const StateValue *from, MergeMode mode);
bool state_merges_atomically(const State *state);

/* The loop drivers. */

/* Emits a function for each stage, and lists it in the kernel; then a window's merge functions. */
void emit_cpu_kernel(Emitter *e);
/* The last function is a PTX entry point or, for the host, an EmulatedPhase. Returns the number of
 * phases. */
int emit_device_kernel(Emitter *e);
