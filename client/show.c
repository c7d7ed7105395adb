/* SPDX-License-Identifier: MIT */
/* verbsctl show: a session's objects, for people and in JSON. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/gid.h"
#include "base/quantity.h"
#include "client/core/account.h"
#include "client/core/command.h"
#include "client/core/describe.h"
#include "client/core/json_output.h"
#include "client/core/table.h"
#include "client/core/words.h"
#include "proto/transport.h"

/* One object */

static const struct {
	uint32_t flag;
	const char *name;
} accesses[] = {
	{ IBV_ACCESS_LOCAL_WRITE, "local_write" },
	{ IBV_ACCESS_REMOTE_READ, "remote_read" },
	{ IBV_ACCESS_REMOTE_WRITE, "remote_write" },
	{ IBV_ACCESS_REMOTE_ATOMIC, "remote_atomic" },
	{ IBV_ACCESS_MW_BIND, "mw_bind" },
	{ IBV_ACCESS_ZERO_BASED, "zero_based" },
	{ IBV_ACCESS_ON_DEMAND, "on_demand" },
	{ IBV_ACCESS_HUGETLB, "hugetlb" },
	{ IBV_ACCESS_RELAXED_ORDERING, "relaxed_ordering" },
};

struct gid_text {
	char text[INET6_ADDRSTRLEN];
};

static struct gid_text gid_text(const union ibv_gid *gid)
{
	struct gid_text out = {};

	inet_ntop(AF_INET6, gid, out.text, sizeof(out.text));
	return out;
}

static const char *kind_of(const struct vb_object_info *object)
{
	return vb_kind_str(object->kind) ? vb_kind_str(object->kind) : "unknown";
}

static const char *state_of(const struct vb_object_info *qp)
{
	return (uint32_t)qp->qp_state <= IBV_QPS_ERR ? qp_state_name(qp->qp_state) : "unknown";
}

static const char *cm_state_of(const struct vb_object_info *id)
{
	static const char *const names[] = {
		[VB_CM_STATE_IDLE] = "idle",	       [VB_CM_STATE_BOUND] = "bound",
		[VB_CM_STATE_LISTENING] = "listening", [VB_CM_STATE_RESOLVING] = "resolving",
		[VB_CM_STATE_REQUESTED] = "requested", [VB_CM_STATE_CONNECTING] = "connecting",
		[VB_CM_STATE_CONNECTED] = "connected", [VB_CM_STATE_ENDED] = "ended",
		[VB_CM_STATE_STOPPED] = "stopped",
	};

	return id->cm_state > 0 && (uint32_t)id->cm_state < ARRAY_SIZE(names) ? names[id->cm_state]
									      : "unknown";
}

static bool is_implicit(const struct vb_object_info *object)
{
	return object->length == UINT64_MAX;
}

static bool is_dmabuf(const struct vb_object_info *object)
{
	return object->address == 0 && !is_implicit(object);
}

static bool has_peer(const struct vb_object_info *object)
{
	return object->peer_gid || object->peer_lid;
}

/* Each of these writes details that start with ", ". */

static void write_memory(FILE *details, const struct vb_object_info *object)
{
	if (is_implicit(object))
		fputs(", implicit", details);
	else if (is_dmabuf(object))
		fprintf(details, ", %s of a dma-buf", quantity_rounded_size(object->length).text);
	else
		fprintf(details, ", %s at %#" PRIx64, quantity_rounded_size(object->length).text,
			object->address);
	if (object->kind == VB_KIND_MR && (object->iova != object->address || is_dmabuf(object)))
		fprintf(details, ", iova %#" PRIx64, object->iova);
	for (size_t i = 0; i < ARRAY_SIZE(accesses); i++)
		if (object->access & accesses[i].flag)
			fprintf(details, ", %s", accesses[i].name);
}

static void write_peer(FILE *details, const struct vb_object_info *object)
{
	if (!has_peer(object))
		return;
	fprintf(details, ", port %u to", object->port);
	if (object->peer_gid)
		fprintf(details, " %s", gid_text(object->peer_gid).text);
	if (object->peer_lid)
		fprintf(details, " LID %u", object->peer_lid);
	if (object->peer_qp_num)
		fprintf(details, " QPN %u", object->peer_qp_num);
}

static void write_qp(FILE *details, const struct vb_object_info *qp)
{
	fprintf(details, ", %s, %s, QPN %u", qp_type_name(qp->qp_type), state_of(qp), qp->qp_num);
	write_peer(details, qp);
	fprintf(details, ", send cq %u, recv cq %u", qp->send_cq, qp->recv_cq);
	if (qp->srq)
		fprintf(details, ", srq %u", qp->srq);
	if (qp->throttled)
		fprintf(details, ", %u throttled", qp->throttled);
}

static void write_mw(FILE *details, const struct vb_object_info *mw)
{
	fprintf(details, ", type %u", mw->mw_type);
}

static void write_end(FILE *details, const char *word, const union ibv_gid *address, uint32_t port)
{
	char text[INET6_ADDRSTRLEN];

	if (!address)
		return;
	gid_format(address->raw, text);
	if (gid_is_ipv4(address->raw))
		fprintf(details, " %s %s:%u", word, text, port);
	else
		fprintf(details, " %s [%s]:%u", word, text, port);
}

static void write_cm_id(FILE *details, const struct vb_object_info *id)
{
	fprintf(details, ", %s, %s", qp_type_name(id->qp_type), cm_state_of(id));
	write_end(details, "at", id->local_address, id->local_port);
	write_end(details, "with", id->peer_address, id->peer_port);
	if (id->qp)
		fprintf(details, ", qp %u", id->qp);
	if (id->waiting_requests)
		fprintf(details, ", %u waiting", id->waiting_requests);
}

static void add_handle(struct json_object *json, const char *key, uint32_t handle)
{
	add_count_if(json, key, handle != 0, handle);
}

/* An address is text, since many readers of JSON round large numbers. */
static void add_address_if(struct json_object *json, const char *key, bool is_known,
			   uint64_t address)
{
	char text[sizeof("0x") + 16];

	snprintf(text, sizeof(text), "0x%" PRIx64, address);
	add_text(json, key, is_known ? text : NULL);
}

static void describe_range(struct json_object *json, const struct vb_object_info *object)
{
	add_address_if(json, "address", object->address != 0, object->address);
	add_count_if(json, "length", !is_implicit(object), object->length);
}

static void describe_mr(struct json_object *json, const struct vb_object_info *mr)
{
	struct json_object *access;

	add_flag(json, "implicit", is_implicit(mr));
	describe_range(json, mr);
	add_address_if(json, "iova", !is_implicit(mr), mr->iova);
	access = add_array(json, "access");
	for (size_t i = 0; i < ARRAY_SIZE(accesses); i++)
		if (mr->access & accesses[i].flag)
			add_text(access, NULL, accesses[i].name);
}

static void describe_mw(struct json_object *json, const struct vb_object_info *mw)
{
	add_count(json, "mw_type", mw->mw_type);
}

static void describe_peer(struct json_object *json, const struct vb_object_info *object)
{
	add_count_if(json, "port", object->port != 0, object->port);
	add_text(json, "peer_gid", object->peer_gid ? gid_text(object->peer_gid).text : NULL);
	add_count_if(json, "peer_lid", object->peer_lid != 0, object->peer_lid);
}

static void describe_qp(struct json_object *json, const struct vb_object_info *qp)
{
	add_text(json, "type", qp_type_name(qp->qp_type));
	add_text(json, "state", state_of(qp));
	add_count(json, "qp_num", qp->qp_num);
	add_count(json, "depth", qp->depth);
	add_handle(json, "send_cq", qp->send_cq);
	add_handle(json, "recv_cq", qp->recv_cq);
	add_handle(json, "srq", qp->srq);
	add_count(json, "throttled", qp->throttled);
	describe_peer(json, qp);
	add_count_if(json, "peer_qp_num", qp->peer_qp_num != 0, qp->peer_qp_num);
}

static void describe_cm_id(struct json_object *json, const struct vb_object_info *id)
{
	const union ibv_gid *local = id->local_address, *peer = id->peer_address;
	char text[INET6_ADDRSTRLEN];

	add_text(json, "type", qp_type_name(id->qp_type));
	add_text(json, "state", cm_state_of(id));
	add_text(json, "device", id->device);
	add_count_if(json, "port", id->port != 0, id->port);
	add_text(json, "local_address", local ? gid_format(local->raw, text) : NULL);
	add_count_if(json, "local_port", local, id->local_port);
	add_text(json, "peer_address", peer ? gid_format(peer->raw, text) : NULL);
	add_count_if(json, "peer_port", peer, id->peer_port);
	add_handle(json, "qp", id->qp);
	add_count(json, "waiting_requests", id->waiting_requests);
}

static void describe_context(struct json_object *json, const struct vb_object_info *context)
{
	add_text(json, "device", context->device);
}

static void describe_pd(struct json_object *json, const struct vb_object_info *pd)
{
	add_handle(json, "td", pd->td);
}

static void describe_depth(struct json_object *json, const struct vb_object_info *queue)
{
	add_count(json, "depth", queue->depth);
}

/* What a kind adds to what every object shows. Either may be NULL. */
struct view {
	void (*describe)(struct json_object *json, const struct vb_object_info *object);
	void (*write)(FILE *details, const struct vb_object_info *object);
};

/* A switch, so that a kind without its line does not compile. A newer daemon may have more. */
#pragma GCC diagnostic error "-Wswitch"
static struct view view_of(enum vb_kind kind)
{
	/* clang-format off */
	switch (kind) {
	case VB_KIND_CONTEXT: return (struct view){ describe_context };
	case VB_KIND_TD:      return (struct view){};
	case VB_KIND_PD:      return (struct view){ describe_pd };
	case VB_KIND_BUFFER:  return (struct view){ describe_range, write_memory };
	case VB_KIND_MR:      return (struct view){ describe_mr, write_memory };
	case VB_KIND_CHANNEL: return (struct view){};
	case VB_KIND_CQ:
	case VB_KIND_SRQ:     return (struct view){ describe_depth };
	case VB_KIND_QP:      return (struct view){ describe_qp, write_qp };
	case VB_KIND_AH:      return (struct view){ describe_peer, write_peer };
	case VB_KIND_MW:      return (struct view){ describe_mw, write_mw };
	case VB_KIND_CM_CHANNEL: return (struct view){};
	case VB_KIND_CM_ID:   return (struct view){ describe_cm_id, write_cm_id };
	}
	/* clang-format on */
	return (struct view){};
}

static void write_details(FILE *details, const struct vb_object_info *object)
{
	const struct view view = view_of(object->kind);

	if (object->name)
		fprintf(details, ", named %s", object->name);
	if (object->device)
		fprintf(details, ", %s", object->device);
	if (object->td)
		fprintf(details, ", td %u", object->td);
	if (view.write)
		view.write(details, object);
	if (object->depth)
		fprintf(details, ", depth %u", object->depth);
	if (object->support == VB_EMULATED)
		fputs(", emulated", details);
}

static void object_draw(struct libscols_line *row, const struct vb_object_info *object)
{
	_cleanup_(freep) char *text = NULL;
	size_t size;
	FILE *details = open_memstream(&text, &size);

	need(details);
	write_details(details, object);
	need(fclose(details) == 0);
	row_add(row, "%s %u", kind_of(object), object->handle);
	row_add(row, "%s", size > 0 ? text + 2 : "");
}

static void object_describe(struct json_object *json, const struct vb_object_info *object)
{
	const struct view view = view_of(object->kind);

	add_count(json, "handle", object->handle);
	add_text(json, "kind", kind_of(object));
	add_text(json, "name", object->name);
	add_handle(json, "parent", object->parent);
	add_text(json, "support", vb_support_str(object->support));
	if (view.describe)
		view.describe(json, object);
}

/* The tree of them */

/* A context, a PD, a parent domain, and what is in that. */
#define LEVELS 4

DEFINE_CLEANUP(struct vb_object_info **, vb_admin_free_objects)

struct node {
	const struct vb_object_info *object;
	/* NULL until it is drawn. */
	struct libscols_line *row;
	int level;
};

struct tree {
	struct node *nodes;
	size_t count;
	struct libscols_table *table;
	struct libscols_line *root;
};

static int compare_nodes(const void *left, const void *right)
{
	const struct vb_object_info *a = ((const struct node *)left)->object;
	const struct vb_object_info *b = ((const struct node *)right)->object;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	return (a->handle > b->handle) - (a->handle < b->handle);
}

static const struct node *find_parent(const struct tree *tree, const struct node *child)
{
	const struct node *parent = NULL;

	for (enum vb_kind kind = VB_KIND_CONTEXT; !parent && vb_kind_str(kind); kind++) {
		const struct vb_object_info key = { .handle = child->object->parent, .kind = kind };

		parent = bsearch(&(struct node){ &key }, tree->nodes, tree->count, sizeof(*parent),
				 compare_nodes);
	}
	return parent;
}

static void draw_node(const struct tree *tree, struct node *node, struct libscols_line *parent)
{
	node->row = table_add_row(tree->table, parent);
	object_draw(node->row, node->object);
}

static void draw_level(const struct tree *tree, int level)
{
	for (struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		const struct node *parent = find_parent(tree, node);

		if (level == (parent ? parent->level + 1 : 1) && (!parent || parent->row)) {
			node->level = level;
			draw_node(tree, node, parent ? parent->row : tree->root);
		}
	}
}

static void print_tree(struct tree *tree, const struct vb_session_info *session)
{
	static const struct column columns[] = { { "OBJECT", SCOLS_FL_TREE }, { "DETAILS" } };

	tree->table = table_new(columns, ARRAY_SIZE(columns));
	tree->root = table_add_row(tree->table, NULL);
	row_add(tree->root, "session %" PRIu64, session->id);
	row_add(tree->root, "tenant %s%s, user %s, pid %d (%s), cgroup %s", session->tenant,
		session->stale ? " (stale)" : "", user_name(session->uid).text, session->pid,
		or_dash(session->process), or_dash(session->cgroup));

	for (int level = 1; level <= LEVELS; level++)
		draw_level(tree, level);
	/* A worker that names a circle of parents hides nothing by it. */
	for (size_t i = 0; i < tree->count; i++)
		if (!tree->nodes[i].row)
			draw_node(tree, &tree->nodes[i], tree->root);
	table_print(tree->table);
}

static void print_json(struct tree *tree, const struct vb_session_info *session)
{
	struct json_object *document = output_new_object(), *array;

	describe_session(document, session);
	array = add_array(document, "objects");
	for (size_t i = 0; i < tree->count; i++)
		object_describe(add_object(array, NULL), tree->nodes[i].object);
	output_print(document);
}

static void print(const struct call *call, const struct vb_session_info *session,
		  struct vb_object_info *const *objects, size_t count)
{
	_cleanup_(freep) struct node *nodes = calloc(count + 1, sizeof(*nodes));

	need(nodes);
	for (size_t i = 0; i < count; i++)
		nodes[i].object = objects[i];
	qsort(nodes, count, sizeof(*nodes), compare_nodes);
	(call->json ? print_json : print_tree)(&(struct tree){ nodes, count }, session);
}

static int run(const struct call *call)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	_cleanup_(vb_admin_free_objectsp) struct vb_object_info **objects = NULL;
	_cleanup_(vb_admin_free_sessionsp) struct vb_session_info **sessions = NULL;
	uint64_t id;
	int count;

	if (read_session(call, &id))
		return EXIT_USAGE;
	if (vb_admin_connect(NULL, &admin) < 0)
		return fail_as_library();
	count = vb_admin_list_objects(admin, id, &objects);
	if (count < 0 || vb_admin_list_sessions(admin, &sessions) < 0)
		return fail_as_library();

	for (size_t i = 0; sessions[i]; i++) {
		if (sessions[i]->id == id) {
			print(call, sessions[i], objects, (size_t)count);
			return EXIT_SUCCESS;
		}
	}
	return fail("session %" PRIu64 " has just ended", id);
}

const struct command show_command = {
	.name = "show",
	.summary = "a session's objects, with QP states, peers and listeners",
	.help = "Usage: verbsctl show SESSION [--json]\n"
		"\n"
		"Shows the objects of a session, each below what it was made from. SESSION is an ID\n"
		"from \"verbsctl sessions\". It is for root and the daemon's own user.\n"
		"\n"
		"Examples:\n"
		"  sudo verbsctl show 17\n"
		"  sudo verbsctl show 17 --json | jq '.objects[] | select(.state == \"ERR\") | .peer_gid'\n",
	.max_operands = 1,
	.run = run,
};
