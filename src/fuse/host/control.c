/* Runs host statements on the abstract machine: branches, loops and jumps. */
#include "fuse/host/machine.h"

enum { SHORT_LOOP_LAUNCHES = 16, USUAL_TRIPS = 100 };

bool loop_contains(const Loop *loop, const Event *event) {
    return loop->first_event <= event->number && event->number < loop->end_event;
}

Branch open_branch(Machine *machine) {
    Branch branch = {machine->writes.count, machine->scope, machine->jump};
    machine->scope = ++machine->next_number;
    machine->jump = JUMP_NONE;
    machine->frame->branch_depth++;
    return branch;
}

/* What follows a branch that may jump away runs less often than what came before it. */
void close_branch(Machine *machine, Branch branch) {
    merge_writes(machine, branch.mark, 0);
    machine->scope = machine->jump ? ++machine->next_number : branch.scope;
    machine->jump = MAX(machine->jump, branch.jump);
    machine->frame->branch_depth--;
}

static void leak_mentioned(Machine *machine, const Node *node, bool all) {
    if (!node)
        return;
    if (node->kind == NODE_VARIABLE && (all || holds_pointers(node->variable->type)))
        place_leak(machine, variable_place(machine, node->variable));
    if (node->kind == NODE_THIS)
        place_leak(machine, machine->frame->self);
    LIST_EACH (part, node->children)
        leak_mentioned(machine, *part, all);
}

/* Runs `parts` as a loop's body until no place gains anything, without recording events. */
static void explore(Machine *machine, Node *const *parts, size_t count) {
    Events *events = machine->events;
    machine->events = NULL;
    unsigned start = ++machine->next_number;

    for (bool has_grown = true; has_grown && !machine->trace->incomplete;) {
        size_t mark = machine->writes.count;
        for (size_t i = 0; i < count; i++)
            host_statement(machine, parts[i]);
        has_grown = merge_writes(machine, mark, start);
    }
    machine->events = events;
}

/* The parts of a construct that is not understood may run in any order, any number of times, now or later. */
void run_unfollowed(Machine *machine, const Node *node) {
    bool is_lambda = equal(node->text, "a lambda"), was_unordered = machine->is_unordered;
    bool is_statement = node->kind == NODE_OTHER && node->type->form == FORM_OTHER;
    if (!is_statement || is_lambda)
        leak_mentioned(machine, node, is_lambda || equal(node->text, "a cast to a reference"));

    /* A range-based loop reaches the elements of its range under other names. */
    LIST_EACH (part, node->children)
        if ((*part)->kind < NODE_BLOCK)
            leak_mentioned(machine, *part, false);

    if (is_statement && !is_lambda && machine->trace->shares_memory)
        add_barrier(machine, node, "host-access", "the host may go through managed or mapped memory here");

    size_t first = machine->trace->events.count;
    Node *const *parts = node->kind == NODE_OTHER ? node->children.items : (Node *const *)&node;
    size_t count = node->kind == NODE_OTHER ? node->children.count : 1;

    Branch branch = open_branch(machine);
    machine->depth++;
    machine->is_unordered = true;
    explore(machine, parts, count);
    for (size_t i = 0; i < count; i++) {
        machine->scope = ++machine->next_number;
        host_statement(machine, parts[i]);
    }

    machine->is_unordered = was_unordered;
    machine->depth--;
    if (is_lambda)
        machine->jump = JUMP_NONE;
    close_branch(machine, branch);

    /* It may be called from any library function, so that every wait must be taken seriously. */
    if (is_lambda && machine->trace->events.count > first)
        machine->trace->has_device_callbacks = true;
}

static bool is_success(const Node *node) {
    return node->kind == NODE_INTEGER && !node->integer;
}

static bool is_status(const Node *node) {
    return node->type && node->type->form == FORM_INTEGER && equal(node->type->canonical, "cudaError");
}

/* The status of which the condition asks whether it is a failure; or NULL. */
static const Node *tested_status(const Node *condition) {
    condition = without_casts(condition);
    if (!node_is(condition, NODE_BINARY, "!="))
        return is_status(condition) ? condition : NULL;

    const Node *left = without_casts(child(condition, 0)), *right = without_casts(child(condition, 1));
    if (is_status(left) && is_success(right))
        return left;
    return is_success(left) && is_status(right) ? right : NULL;
}

bool is_exit_call(const Node *node) {
    static const char *names[] = {"exit", "quick_exit", "err", "errx", "verr", "verrx"};
    return node->kind == NODE_CALL && node->function && !node->function->is_user &&
           strings_contain((Strings){names, COUNT(names)}, node->function->name);
}

static bool ends_with_exit(const Node *node) {
    while (node->kind == NODE_BLOCK && node->children.count)
        node = child(node, node->children.count - 1);
    return is_exit_call(node);
}

static bool is_jump(const Node *node, const void *unused) {
    (void)unused;
    if (node->kind == NODE_HIDDEN)
        return node->integer & HIDDEN_JUMPS;
    return node->kind >= NODE_RETURN && node->kind <= NODE_GOTO;
}

static bool is_recording(const Machine *machine) {
    return machine->events == &machine->trace->events;
}

static void enter_side(Machine *machine, const Node *statement, bool is_else, const HostValue *tested) {
    const Function *function = machine->frame->function;
    if (!machine->loop || !is_recording(machine) || machine->is_unordered)
        return;
    if (!function->is_user || function->is_for_device)
        return;

    HostBranch *branch = NEW(machine->arena, HostBranch);
    *branch = (HostBranch){statement, is_else, tested->depth >= machine->loop->depth, machine->loop, machine->branch};
    machine->branch = branch;
}

/* A jump leaves so many of the loops around it. */
static void note_loop_exit(Machine *machine, int count) {
    for (Loop *loop = machine->loop; loop && count > 0 && is_recording(machine); loop = loop->outer, count--)
        LIST_PUSH(machine->arena, loop->exits, machine->branch);
}

static void run_if(Machine *machine, const Node *node) {
    const Node *status = tested_status(child(node, 0));
    const HostValue *tested = host_value(machine, status ? status : child(node, 0));
    const HostValue *launch_status = machine->launch_status;
    bool was_handling = machine->is_handling_launch_error, was_exiting = machine->is_about_to_exit;

    for (size_t side = 1; side < node->children.count; side++) {
        const Node *body = child(node, side);
        bool is_handler = status && side == 1;
        bool exits = is_handler && ends_with_exit(body) && !node_contains(body, is_jump, NULL);
        machine->is_handling_launch_error = was_handling || (is_handler && tested == launch_status);
        machine->is_about_to_exit = was_exiting || (exits && !machine->trace->has_exit_handlers);

        const HostBranch *outer = machine->branch;
        Branch branch = open_branch(machine);
        enter_side(machine, node, side == 2, tested);
        host_statement(machine, body);
        close_branch(machine, branch);
        machine->branch = outer;
        if (exits)
            machine->launch_status = launch_status;
    }

    machine->is_handling_launch_error = was_handling;
    machine->is_about_to_exit = was_exiting;
}

static void run_iteration(Machine *machine, const Node *node) {
    if (node->kind != NODE_LOOP) {
        LIST_EACH (part, node->children)
            host_statement(machine, *part);
        return;
    }

    /* The condition runs once more than the body. */
    unsigned scope = machine->scope;
    machine->scope = ++machine->next_number;
    host_statement(machine, child(node, LOOP_CONDITION));
    machine->scope = scope;

    host_statement(machine, child(node, LOOP_BODY));
    host_statement(machine, child(node, LOOP_STEP));
}

static const Node *counter_of(const Node *loop) {
    const Node *condition = loop->kind == NODE_LOOP ? child(loop, LOOP_CONDITION) : NULL;
    bool is_upper_bound = node_is(condition, NODE_BINARY, "<") || node_is(condition, NODE_BINARY, "<=");
    if (!is_upper_bound || node_may_have_effect(condition))
        return NULL;

    const Node *counter = without_casts(child(condition, 0));
    return counter->kind == NODE_VARIABLE && counter->type->form == FORM_INTEGER ? counter : NULL;
}

static bool is_in_branch_of(const Event *event, const Loop *loop) {
    const HostBranch *branch = event->branch;
    while (branch && branch->loop != loop)
        branch = branch->outer;
    return branch;
}

static void look_ahead(Machine *machine, Loop *loop) {
    size_t launches = 0;
    for (size_t i = loop->first_event; i < loop->end_event; i++) {
        const Event *event = machine->trace->events.items[i];
        if (event->kind != EVENT_LAUNCH || is_in_branch_of(event, loop))
            continue;
        if (event->loop != loop)
            return;
        launches += event->scope == loop->scope;
    }

    if (!launches || launches > SHORT_LOOP_LAUNCHES || loop->node->kind == NODE_SWITCH)
        return;

    machine->events = &loop->ahead;
    for (int i = 0; i < 2; i++) {
        machine->scope = loop->scope;
        run_iteration(machine, loop->node);
    }
    machine->events = &machine->trace->events;
}

static void record_loop(Machine *machine, const Node *node) {
    Loop *loop = NEW(machine->arena, Loop);
    *loop = (Loop){node, machine->loop, machine->trace->events.count, .trips = USUAL_TRIPS, .depth = machine->depth};
    LIST_PUSH(machine->arena, machine->trace->loops, loop);
    machine->loop = loop;
    machine->frame->loop_depth++;
    machine->scope = loop->scope = ++machine->next_number;

    const Node *counter = counter_of(node);
    const HostValue *start = counter ? host_value(machine, counter) : NULL;
    const HostValue *bound = counter ? host_value(machine, child(child(node, LOOP_CONDITION), 1)) : NULL;

    run_iteration(machine, node);
    loop->end_event = machine->trace->events.count;
    loop->has_exit |= machine->jump != JUMP_NONE;

    if (counter && bound->has_estimate)
        loop->trips = MAX(bound->estimate, 1);
    if (counter && bound->depth < machine->depth && start->depth == machine->depth &&
        host_value(machine, counter) == host_arithmetic(machine, "+", start, value_constant(machine, 1), counter->type))
        loop->counter = counter->variable;

    look_ahead(machine, loop);
    machine->loop = loop->outer;
    machine->frame->loop_depth--;
}

static void run_loop(Machine *machine, const Node *node) {
    if (node->kind == NODE_LOOP)
        host_statement(machine, child(node, LOOP_START));

    Branch branch = open_branch(machine);
    machine->depth++;
    if (node->kind == NODE_LOOP)
        explore(machine, (Node *[]){child(node, LOOP_CONDITION), child(node, LOOP_BODY), child(node, LOOP_STEP)}, 3);
    else
        explore(machine, node->children.items, node->children.count);
    if (machine->jump != JUMP_RETURN)
        machine->jump = JUMP_NONE;

    if (is_recording(machine)) {
        record_loop(machine, node);
    } else if (machine->events) {
        machine->scope = ++machine->next_number;
        LIST_EACH (part, node->children)
            host_statement(machine, *part);
    }

    machine->depth--;
    bool passes_continue = node->kind == NODE_SWITCH && node_contains_kind(node, NODE_CONTINUE);
    if (machine->jump != JUMP_RETURN)
        machine->jump = passes_continue ? JUMP_CONTINUE : JUMP_NONE;
    close_branch(machine, branch);
}

/* The host leaves from the handler of a launch's error. No launch is waiting then, so the launches on either side of
 * the handler can still be fused; but any step of the loops around it may be the last. */
static void leave_on_error(Machine *machine) {
    machine->trace->leaves_on_errors = true;
    machine->frame->leaves_on_error = true;
    for (Loop *loop = machine->loop; loop; loop = loop->outer)
        loop->has_exit = true;
    note_loop_exit(machine, machine->depth);
}

bool may_be_caught(const Machine *machine) {
    return machine->try_depth || machine->is_unseen_call || machine->is_unordered;
}

static void jump_away(Machine *machine, const Node *node, const char *reason) {
    add_barrier(machine, node, "control-flow", reason);
    machine->jump = JUMP_RETURN;
}

void note_possible_throw(Machine *machine, const Node *node, bool goes_anywhere) {
    machine->trace->has_goto |= goes_anywhere;
    if (!goes_anywhere && !may_be_caught(machine))
        return;
    if (machine->is_handling_launch_error) {
        leave_on_error(machine);
        return;
    }

    machine->throws++;
    jump_away(machine, node, "an exception or a long jump may leave from here");
    machine->scope = ++machine->next_number;
}

void note_exit(Machine *machine, const Node *call) {
    if (!machine->trace->has_exit_handlers)
        return;
    if (machine->is_handling_launch_error)
        machine->trace->leaves_on_errors = true;
    else
        add_barrier(machine, call, "control-flow",
                    "the program may exit here, and code that runs then may use the device");
}

static void note_result(Machine *machine, const Node *node) {
    Frame *frame = machine->frame;
    if (node->kind == NODE_RETURN && frame->function->result->is_reference) {
        HostPlace *place = host_place(machine, child(node, 0));
        if (frame->branch_depth) {
            place_leak(machine, place);
            place_leak(machine, frame->result_place);
        }
        frame->result_place = place;
        return;
    }

    const HostValue *value = host_value(machine, child(node, 0));
    if (node->kind == NODE_THROW || machine->is_unordered)
        value_escape(machine, value);
    frame->result = value_merge(machine, frame->result, value);
}

static void jump_within_function(Machine *machine, Jump jump) {
    machine->jump = MAX(machine->jump, jump);
    if (jump == JUMP_RETURN)
        note_loop_exit(machine, machine->frame->loop_depth);
    else if (jump == JUMP_BREAK)
        note_loop_exit(machine, MIN(1, machine->frame->loop_depth));
}

static void run_jump(Machine *machine, const Node *node, Jump jump) {
    const Frame *frame = machine->frame;
    if (child(node, 0))
        note_result(machine, node);
    machine->trace->has_goto |= node->kind == NODE_GOTO;

    bool ends_main = node->kind == NODE_RETURN && !frame->caller && !machine->is_unseen_call;
    if (node->kind == NODE_RETURN && !frame->branch_depth)
        return;

    if (node->kind == NODE_THROW)
        note_possible_throw(machine, node, false);
    else if (machine->is_handling_launch_error && ends_main)
        machine->trace->leaves_on_errors = true;
    else if (machine->is_handling_launch_error && jump == JUMP_RETURN)
        leave_on_error(machine);
    else if (node->kind == NODE_GOTO)
        jump_away(machine, node, "the host may jump away here");
    else
        jump_within_function(machine, jump);
}

static void run_hidden_code(Machine *machine, const Node *node) {
    leak_mentioned(machine, node, true);
    if (!node->integer)
        return;

    add_barrier(machine, node, "compiler-macro",
                arena_format(machine->arena, "the host code here depends on %s", node->text));
    machine->trace->has_goto |= (node->integer & HIDDEN_GOES_ANYWHERE) != 0;
    machine->throws += (node->integer & HIDDEN_THROWS) != 0;
    if (node->integer & HIDDEN_JUMPS) {
        machine->jump = JUMP_RETURN;
        machine->scope = ++machine->next_number;
    }
}

/* A handler, and what follows it, may find any value that the tried block has left on its way. */
static void run_try(Machine *machine, const Node *node) {
    size_t mark = machine->writes.count, throws = machine->throws;
    machine->try_depth++;
    host_statement(machine, child(node, 0));
    machine->try_depth--;
    if (machine->throws != throws || machine->trace->leaves_on_errors)
        merge_writes(machine, mark, 0);

    for (size_t i = 1; i < node->children.count; i++)
        host_statement(machine, child(node, i));
}

static void declare(Machine *machine, const Node *node) {
    const CVariable *variable = node->variable;
    if (variable->is_global) {
        variable_place(machine, variable);
        return;
    }

    bool is_alias = variable->type->is_reference && child(node, 0);
    HostPlace *place =
        is_alias ? host_place(machine, child(node, 0)) : place_new(machine, value_unknown(machine, false));
    machine->frame->variables[variable->number] = place;
    if (!is_alias && child(node, 0))
        initialize_place(machine, place, variable->type, child(node, 0));
}

static bool declares_destructor(const Node *node) {
    if (node->kind == NODE_DECLARE)
        return node->variable->type->has_destructor && !node->variable->type->is_reference &&
               !node->variable->is_global;

    for (size_t i = 0; node->kind == NODE_BLOCK && node->is_implicit && i < node->children.count; i++)
        if (declares_destructor(child(node, i)))
            return true;
    return node->kind == NODE_LOOP && child(node, LOOP_START) && declares_destructor(child(node, LOOP_START));
}

static void add_destruction(Machine *machine, const Node *statement) {
    add_barrier(machine, statement, "unknown-call",
                "an object of this statement is destroyed between them, and its destructor may use the device");
}

/* The tree does not show where destructors run, and one may free or read what a launch uses. */
static void run_block(Machine *machine, const Node *node) {
    bool had_temporary = machine->has_temporary;
    const Node *local = NULL;
    LIST_EACH (part, node->children) {
        if (part > node->children.items && part[-1]->kind == NODE_RETURN) {
            machine->jump = JUMP_RETURN;
            machine->scope = ++machine->next_number;
        }

        if (annotation_before(machine->sources, (*part)->span, "barrier"))
            add_barrier(machine, *part, "annotation", "a barrier annotation stands here");

        machine->has_temporary = false;
        host_statement(machine, *part);
        if (node->is_implicit) {
            had_temporary |= machine->has_temporary;
            continue;
        }

        if (machine->has_temporary)
            add_destruction(machine, *part);
        /* A reference can keep a temporary until the block ends. */
        if (declares_destructor(*part) || (machine->has_temporary && (*part)->is_implicit))
            local = *part;
    }

    if (local)
        add_destruction(machine, local);
    machine->has_temporary = had_temporary;
}

void host_statement(Machine *machine, const Node *node) {
    if (!node || machine->trace->incomplete)
        return;

    switch (node->kind) {
    case NODE_BLOCK:
        if (node->is_try)
            run_try(machine, node);
        else
            run_block(machine, node);
        break;
    case NODE_HIDDEN:
        run_hidden_code(machine, node);
        break;
    case NODE_DECLARE:
        declare(machine, node);
        break;

    case NODE_IF:
        run_if(machine, node);
        break;
    case NODE_DO:
        if (runs_once(node))
            host_statement(machine, child(node, 0));
        else
            run_loop(machine, node);
        break;
    case NODE_LOOP:
    case NODE_SWITCH: /* as a loop, every case sees what any other leaves */
        run_loop(machine, node);
        break;
    case NODE_CASE:
        machine->scope = ++machine->next_number;
        host_statement(machine, child(node, 1));
        break;

    case NODE_BREAK:
    case NODE_CONTINUE:
        run_jump(machine, node, node->kind == NODE_BREAK ? JUMP_BREAK : JUMP_CONTINUE);
        break;
    case NODE_RETURN:
    case NODE_THROW:
    case NODE_GOTO:
        run_jump(machine, node, JUMP_RETURN);
        break;

    default:
        host_value(machine, node);
    }
}
