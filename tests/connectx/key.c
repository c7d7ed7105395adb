/* SPDX-License-Identifier: MIT */
#include "tests/connectx/key.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/connectx/port.h"
#include "tests/connectx/qp.h"

#define REMOTE_CHANGE (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define REMOTE (REMOTE_CHANGE | IBV_ACCESS_REMOTE_READ)
/* In a window's context, in the place of a QP's number. */
#define ANY_QP 0xffffff

/* A key's value is its object's number, and then 8 bits that software may change. */
struct key {
	struct object object;
	uint32_t value;
	unsigned int access;
	uint64_t iova, length;
	/* Where `iova` leads: for an MR an address, and for a window an iova of the key `lkey`. */
	uint64_t target;

	enum ibv_mw_type type;
	bool is_free;
	uint32_t lkey, qp;
};

static const struct object *pd_of(const struct key *key)
{
	return key->object.uses[0];
}

static struct key *find(uint32_t value)
{
	struct key *key = object_find(KIND_MR, value >> 8) ?: object_find(KIND_MW, value >> 8);

	return key && key->value == value && !key->is_free ? key : NULL;
}

static struct key *find_mr(uint32_t value)
{
	struct key *key = find(value);

	return key && key->object.kind == KIND_MR ? key : NULL;
}

/* These two return why an access is denied, or NULL. */
static const char *check_rights(const struct key *key, const struct access *access)
{
	if (!key)
		return "does not exist";
	if (pd_of(key) != access->pd)
		return "is of another PD";
	if (key->type == IBV_MW_TYPE_2 && key->qp != access->qp)
		return "is bound to another QP";
	return access->needs & ~key->access ? "does not allow that" : NULL;
}

static const char *check_paging(const struct key *key, const struct access *access)
{
	if (!(key->access & IBV_ACCESS_ON_DEMAND))
		return NULL;
	if (key->access & IBV_ACCESS_HUGETLB)
		return "expects huge pages, which the model takes every page not to be";
	if (!(device_odp_caps(access->transport) & access->operation))
		return "is on demand, and the device does not page for this operation";
	return NULL;
}

bool key_translate(const struct access *access, uint32_t value, uint64_t iova, uint64_t length,
		   uint64_t *address)
{
	const bool is_local = !(access->needs & REMOTE);
	const struct key *key = is_local ? find_mr(value) : find(value);
	const char *fault = check_rights(key, access);

	if (fault && (access->is_excused || value == KEY_ON_PURPOSE))
		return false;
	if (!fault && !range_within(iova, length, key->iova, key->length))
		fault = "does not cover them";
	if (!fault)
		fault = check_paging(key, access);
	if (fault) {
		if (is_local)
			complain("QP %#x has an SGE of %" PRIu64 " bytes at %#" PRIx64
				 ", and its lkey %#x %s",
				 access->qp, length, iova, value, fault);
		return false;
	}

	*address = key->target + (iova - key->iova);
	if (key->object.kind == KIND_MR)
		return true;
	/* The MR is looked up only now, so it may have gone since the bind. */
	key = find_mr(key->lkey);
	if (!key || !range_within(*address, length, key->iova, key->length))
		return false;
	*address = key->target + (*address - key->iova);
	return true;
}

void key_note_missing(uint32_t value)
{
	const struct key *mr = find_mr(value);

	if (mr && !(mr->access & IBV_ACCESS_ON_DEMAND))
		complain("the pages of the pinned MR %#x have gone", value);
}

static struct key *key_new(const struct command *command, enum kind kind, struct object *pd)
{
	static uint8_t variant;
	struct key *key = object_new(command->context, kind, sizeof(*key));

	if (key) {
		object_use(&key->object, pd);
		key->value = object_number(&key->object) << 8 | ++variant;
	}
	return key;
}

static int populate(uint64_t address, uint64_t length, bool writable)
{
	const uint64_t start = align_down(address, (uint64_t)getpagesize());
	const int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	return madvise(address_to_pointer(start), address + length - start, advice) < 0 ? -EFAULT
											: 0;
}

static bool is_valid_access(unsigned int access)
{
	return access < 2 * IBV_ACCESS_HUGETLB &&
	       (!(access & REMOTE_CHANGE) || access & IBV_ACCESS_LOCAL_WRITE);
}

/* The model cannot pin. It brings the pages in, and complains if they are gone when it needs them.
 */
int mr_register(const struct command *command)
{
	const struct ib_uverbs_reg_mr *in = command->in;
	struct object *pd = object_get(command, KIND_PD, in->pd_handle);
	const bool on_demand = in->access_flags & IBV_ACCESS_ON_DEMAND;
	const bool is_implicit = on_demand && in->start == 0 && in->length == UINT64_MAX;
	struct key *mr;

	if (!pd || !is_valid_access(in->access_flags) ||
	    (in->start ^ in->hca_va) % (uint64_t)getpagesize() != 0)
		return -EINVAL;
	if (is_implicit ? in->hca_va != 0 || in->access_flags & IBV_ACCESS_HUGETLB
			: in->length == 0 || in->start + in->length < in->start)
		return -EINVAL;
	if (!on_demand &&
	    populate(in->start, in->length,
		     in->access_flags & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)))
		return -EFAULT;

	mr = key_new(command, KIND_MR, pd);
	if (!mr)
		return -ENOMEM;
	mr->access = in->access_flags;
	mr->iova = in->hca_va;
	mr->length = in->length;
	mr->target = in->start;
	*(struct ib_uverbs_reg_mr_resp *)command->out =
		(struct ib_uverbs_reg_mr_resp){ mr->object.handle, mr->value, mr->value };
	return 0;
}

int mr_reregister(const struct command *command)
{
	const struct ib_uverbs_rereg_mr *in = command->in;
	struct key *mr = object_get(command, KIND_MR, in->mr_handle);
	struct object *pd;
	unsigned int access;

	if (!mr)
		return -EINVAL;
	if (in->flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		return -EOPNOTSUPP;
	pd = in->flags & IBV_REREG_MR_CHANGE_PD ? object_get(command, KIND_PD, in->pd_handle)
						: mr->object.uses[0];
	access = in->flags & IBV_REREG_MR_CHANGE_ACCESS ? in->access_flags : mr->access;
	if (!pd || !is_valid_access(access))
		return -EINVAL;
	if (!(access & IBV_ACCESS_ON_DEMAND) &&
	    populate(mr->target, mr->length, access & IBV_ACCESS_LOCAL_WRITE))
		return -EFAULT;

	mr->object.uses[--mr->object.n_uses]->n_users--;
	object_use(&mr->object, pd);
	mr->access = access;
	qps_excuse_queued_work();
	*(struct ib_uverbs_rereg_mr_resp *)command->out =
		(struct ib_uverbs_rereg_mr_resp){ mr->value, mr->value };
	return 0;
}

/* The kernel knows nothing of binds, so a window does not keep its MR. */
int mr_deregister(const struct command *command)
{
	const struct ib_uverbs_dereg_mr *in = command->in;

	qps_excuse_queued_work();
	return object_destroy_handle(command, KIND_MR, in->mr_handle, NULL);
}

int mr_advise(const struct command *command, uint32_t pd_handle, uint64_t advice,
	      const struct ib_uverbs_sge *list, size_t count)
{
	const struct object *pd = object_get(command, KIND_PD, pd_handle);
	const bool writes = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;

	if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return -EOPNOTSUPP;
	for (const struct ib_uverbs_sge *sge = list; sge < list + count; sge++) {
		const struct key *mr = find_mr(sge->lkey);

		if (!mr)
			return -ENOENT;
		if (pd_of(mr) != pd || (writes && !(mr->access & IBV_ACCESS_LOCAL_WRITE)))
			return -EPERM;
		if (!(mr->access & IBV_ACCESS_ON_DEMAND))
			return -EINVAL;
		if (!range_within(sge->addr, sge->length, mr->iova, mr->length))
			return -EFAULT;
		if (advice != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT &&
		    populate(mr->target + (sge->addr - mr->iova), sge->length, writes))
			return -EFAULT;
	}
	return 0;
}

int window_alloc(const struct command *command)
{
	const struct ib_uverbs_alloc_mw *in = command->in;
	struct object *pd = object_get(command, KIND_PD, in->pd_handle);
	struct key *window;

	if (!pd || (in->mw_type != IBV_MW_TYPE_1 && in->mw_type != IBV_MW_TYPE_2))
		return -EINVAL;
	window = key_new(command, KIND_MW, pd);
	if (!window)
		return -ENOMEM;
	window->type = in->mw_type;
	window->is_free = true;
	window->qp = ANY_QP;
	*(struct ib_uverbs_alloc_mw_resp *)command->out =
		(struct ib_uverbs_alloc_mw_resp){ window->object.handle, window->value };
	return 0;
}

int window_dealloc(const struct command *command)
{
	const struct ib_uverbs_dealloc_mw *in = command->in;

	qps_excuse_queued_work();
	return object_destroy_handle(command, KIND_MW, in->mw_handle, NULL);
}

static unsigned int access_of(const struct mlx5_wqe_mkey_context_seg *wanted)
{
	const uint8_t flags = wanted->access_flags;

	return (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ ? IBV_ACCESS_REMOTE_READ
								       : 0) |
	       (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE
									: 0) |
	       (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

static bool may_bind(const struct access *access, unsigned int rights,
		     const struct mlx5_wqe_umr_klm_seg *range)
{
	struct access to_mr = *access;

	to_mr.needs = IBV_ACCESS_MW_BIND | (rights & REMOTE_CHANGE ? IBV_ACCESS_LOCAL_WRITE : 0);
	return key_translate(&to_mr, be32toh(range->mkey), be64toh(range->address),
			     be32toh(range->byte_count), &(uint64_t){ 0 });
}

/* The WQE names the window by a key of which only the index counts. */
bool window_modify(const struct access *access, const struct mlx5_wqe_ctrl_seg *wqe)
{
	const struct mlx5_wqe_umr_ctrl_seg *control = (const void *)(wqe + 1);
	const struct mlx5_wqe_mkey_context_seg *wanted = (const void *)(control + 1);
	const struct mlx5_wqe_umr_klm_seg *range = (const void *)(wanted + 1);
	struct key *window = object_find(KIND_MW, be32toh(wqe->imm) >> 8);

	if (!window || pd_of(window) != access->pd) {
		if (!access->is_excused)
			complain("QP %#x binds or invalidates %#x, which is no window of its PD",
				 access->qp, be32toh(wqe->imm));
		return false;
	}
	if ((control->flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE && !window->is_free) ||
	    (control->flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_QPN && window->qp != access->qp))
		return false;

	if (!wanted->free) {
		if (!may_bind(access, access_of(wanted), range))
			return false;
		window->access = access_of(wanted);
		window->iova = be64toh(wanted->start_addr);
		window->length = be64toh(wanted->len);
		window->lkey = be32toh(range->mkey);
		window->target = be64toh(range->address);
	}
	window->is_free = wanted->free;
	window->value = (window->value & ~0xffU) | (be32toh(wanted->qpn_mkey) & 0xff);
	window->qp = be32toh(wanted->qpn_mkey) >> 8;
	return true;
}

bool window_invalidate(const struct access *access, uint32_t value)
{
	struct key *window = find(value);

	if (check_rights(window, access) || window->type != IBV_MW_TYPE_2)
		return false;
	window->is_free = true;
	window->qp = ANY_QP;
	return true;
}
