/* SPDX-License-Identifier: MIT */
/* Memory regions, and the checks on their keys. */
#include "daemon/device/soft/mr.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/device/soft/command.h"
#include "daemon/device/soft/engine.h"
#include "daemon/device/soft/injection.h"
#include "proto/transport.h"

/* A key is a slot's index, and below it the slot's generation, which is never 0. */
#define GENERATIONS (UINT32_C(1) << 12)
#define TAGS (WINDOW_TAG_MASK + 1)
#define FIRST_SLOTS 64U

#define KNOWN_ACCESS                                                                          \
	(IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_MW_BIND | IBV_ACCESS_ON_DEMAND | \
	 IBV_ACCESS_HUGETLB)

struct slot {
	struct soft_mr *mr;
	uint32_t generation;
	uint32_t next_free;
};

/* For the whole process, so that one context's key is never another's. */
static struct {
	struct slot *slots;
	uint32_t size;
	/* `size` if there is none. */
	uint32_t first_free;
} keys;

static int grow_keys(void)
{
	const uint32_t size = MAX(FIRST_SLOTS, 2 * keys.size);
	struct slot *slots;

	if (size > SOFT_MAX_MR)
		return -ENOMEM;
	slots = reallocarray(keys.slots, size, sizeof(*slots));
	if (!slots)
		return -ENOMEM;
	for (uint32_t i = keys.size; i < size; i++)
		slots[i] = (struct slot){ .next_free = i + 1 };
	keys.slots = slots;
	keys.size = size;
	return 0;
}

int soft_key_assign(struct soft_mr *mr)
{
	const uint32_t index = keys.first_free;
	struct slot *slot;

	if (index == keys.size && grow_keys() < 0)
		return -ENOMEM;
	slot = &keys.slots[index];
	keys.first_free = slot->next_free;
	slot->mr = mr;
	/* A window takes all the generations that differ in the low byte, and starts at the last.
	 */
	if (mr->is_window)
		slot->generation =
			(slot->generation % (GENERATIONS - TAGS) + TAGS) | WINDOW_TAG_MASK;
	else
		slot->generation = slot->generation % (GENERATIONS - 1) + 1;
	mr->ibv.lkey = mr->ibv.rkey = index * GENERATIONS + slot->generation;
	return 0;
}

void soft_key_release(const struct soft_mr *mr)
{
	const uint32_t index = mr->ibv.lkey / GENERATIONS;

	keys.slots[index].mr = NULL;
	keys.slots[index].next_free = keys.first_free;
	keys.first_free = index;
}

struct soft_mr *soft_key_find(const struct soft_pd *pd, uint32_t key)
{
	const uint32_t index = key / GENERATIONS;
	struct soft_mr *mr = index < keys.size ? keys.slots[index].mr : NULL;

	return mr && mr->ibv.lkey == key && mr->protection == pd->protection ? mr : NULL;
}

/* What holds all of `sge` and allows `access`, or NULL. */
static const struct soft_mr *find(const struct soft_pd *pd, const struct soft_qp *responder,
				  const struct ibv_sge *sge, unsigned int access)
{
	const struct soft_mr *mr = soft_key_find(pd, sge->lkey);

	if (!mr)
		return NULL;
	if (unlikely(mr->is_window) && (!responder || (mr->only_qp && mr->only_qp != responder)))
		return NULL;
	if (access & ~mr->access)
		return NULL;
	return range_within(sge->addr, sge->length, mr->iova, mr->ibv.length) ? mr : NULL;
}

enum ibv_wc_status soft_resolve(const struct soft_sges *sges, uint32_t offset, uint32_t length,
				unsigned int access, struct soft_payload *out)
{
	out->count = 0;
	for (uint32_t i = 0; i < sges->count && length > 0; i++) {
		const struct ibv_sge *sge = &sges->list[i];
		const struct soft_mr *mr;
		uint32_t part;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		mr = find(sges->pd, sges->responder, sge, access);
		if (!mr)
			return IBV_WC_LOC_PROT_ERR;

		part = MIN(length, sge->length - offset);
		out->spans[out->count++] = (struct iovec){
			address_to_pointer((uintptr_t)mr->ibv.addr + (sge->addr - mr->iova) +
					   offset),
			part,
		};
		length -= part;
		offset = 0;
	}
	return length > 0 ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
}

static int check_region(bool is_bare, uintptr_t address, size_t length, uint64_t iova,
			unsigned int access)
{
	if (access & ~(uint32_t)(KNOWN_ACCESS | IBV_ACCESS_OPTIONAL_RANGE))
		return EINVAL;
	if ((access & REMOTE_STORES) && !(access & IBV_ACCESS_LOCAL_WRITE))
		return EINVAL;
	if (length > UINTPTR_MAX - address || length > UINT64_MAX - iova)
		return EINVAL;
	if (!(access & IBV_ACCESS_ON_DEMAND))
		return address == 0 && length > 0 ? EFAULT : 0;
	if (is_bare)
		return EOPNOTSUPP;
	return iova == address ? 0 : EINVAL;
}

struct ibv_mr *soft_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			   unsigned int access)
{
	SOFT_COMMAND(pd->context);
	const int error = check_region(soft_context(pd->context)->is_bare, (uintptr_t)address,
				       length, iova, access);
	_cleanup_(freep) struct soft_mr *mr = NULL;
	SOFT_LOCKED;

	if (error)
		return soft_refuse(error);
	if (soft_spoil_registration(pd->context))
		return soft_refuse(ENOMEM);
	mr = malloc(sizeof(*mr));
	if (!mr)
		return NULL;
	*mr = (struct soft_mr){
		.ibv = { .context = pd->context, .pd = pd, .addr = address, .length = length },
		.protection = soft_pd(pd)->protection,
		.iova = iova,
		.access = access & IBV_ACCESS_ON_DEMAND ? access : access | SOFT_ACCESS_RESIDENT,
	};
	if (soft_key_assign(mr) < 0)
		return soft_refuse(ENOMEM);
	soft_pd(pd)->users++;
	return &TAKE_PTR(mr)->ibv;
}

static int check_dmabuf(int fd, uint64_t offset, size_t length)
{
	struct statfs filesystem;
	struct stat status;

	if (fstatfs(fd, &filesystem) < 0 || fstat(fd, &status) < 0)
		return errno;
	if (filesystem.f_type != DMA_BUF_MAGIC || length == 0 ||
	    !range_within(offset, length, 0, (uint64_t)status.st_size))
		return EINVAL;
	return 0;
}

/* The device is the CPU, so it takes the dma-bufs whose exporters let them be mapped. */
struct ibv_mr *soft_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access)
{
	SOFT_COMMAND(pd->context);
	const int error =
		soft_context(pd->context)->is_bare ? EOPNOTSUPP : check_dmabuf(fd, offset, length);
	const size_t lead = offset % (size_t)getpagesize();
	struct ibv_mr *mr;
	char *pages;

	if (error)
		return soft_refuse(error);
	pages = mmap(NULL, lead + length,
		     access & IBV_ACCESS_LOCAL_WRITE ? PROT_READ | PROT_WRITE : PROT_READ,
		     MAP_SHARED, fd, (off_t)(offset - lead));
	if (pages == MAP_FAILED)
		return NULL;

	mr = soft_reg_mr(pd, pages + lead, length, iova, (unsigned int)access);
	if (mr)
		container_of(mr, struct soft_mr, ibv)->dmabuf =
			(struct iovec){ pages, lead + length };
	else
		munmap(pages, lead + length);
	return mr;
}

static int change_mr(struct soft_mr *mr, struct ibv_pd *pd, unsigned int access)
{
	const int error =
		check_region(false, (uintptr_t)mr->ibv.addr, mr->ibv.length, mr->iova, access);
	SOFT_LOCKED;

	if (error)
		return error;
	if (mr->windows > 0 || pd->context != mr->ibv.context)
		return EINVAL;
	if (mr->dmabuf.iov_base || ((access ^ mr->access) & IBV_ACCESS_ON_DEMAND))
		return EOPNOTSUPP;

	soft_pd(mr->ibv.pd)->users--;
	soft_pd(pd)->users++;
	mr->ibv.pd = pd;
	mr->protection = soft_pd(pd)->protection;
	mr->access = access | (mr->access & SOFT_ACCESS_RESIDENT);
	return 0;
}

int soft_rereg_mr(struct ibv_mr *ibv, int flags, struct ibv_pd *pd, _unused_ void *address,
		  _unused_ size_t length, int access)
{
	SOFT_COMMAND(ibv->context);
	struct soft_mr *mr = container_of(ibv, struct soft_mr, ibv);

	if (soft_context(ibv->context)->is_bare ||
	    (flags & ~(IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS)))
		errno = EOPNOTSUPP;
	else
		errno = change_mr(mr, flags & IBV_REREG_MR_CHANGE_PD ? pd : ibv->pd,
				  flags & IBV_REREG_MR_CHANGE_ACCESS
					  ? (unsigned int)access
					  : mr->access & ~SOFT_ACCESS_RESIDENT);
	return errno ? IBV_REREG_MR_ERR_CMD : 0;
}

static int withdraw_mr(struct ibv_mr *ibv)
{
	struct soft_mr *mr = container_of(ibv, struct soft_mr, ibv);
	SOFT_LOCKED;

	/* Verbs names no error for this. It is Soft-RoCE's. */
	if (mr->windows > 0)
		return EINVAL;
	soft_pd(ibv->pd)->users--;
	soft_key_release(mr);
	free(mr);
	return 0;
}

int soft_dereg_mr(struct ibv_mr *ibv)
{
	SOFT_COMMAND(ibv->context);
	const struct iovec dmabuf = container_of(ibv, struct soft_mr, ibv)->dmabuf;
	const int error = withdraw_mr(ibv);

	if (!error && dmabuf.iov_base)
		munmap(dmabuf.iov_base, dmabuf.iov_len);
	return error;
}

/* There is nothing to fetch, since the device uses the process's own page tables. */
int soft_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		   struct ibv_sge *sges, uint32_t count)
{
	SOFT_COMMAND(pd->context);

	unsigned int access = IBV_ACCESS_ON_DEMAND;
	SOFT_LOCKED;

	if (advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE)
		access |= IBV_ACCESS_LOCAL_WRITE;
	else if (advice != IBV_ADVISE_MR_ADVICE_PREFETCH &&
		 advice != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return EOPNOTSUPP;
	if (count == 0 || (flags & ~(uint32_t)IBV_ADVISE_MR_FLAG_FLUSH))
		return EINVAL;

	for (uint32_t i = 0; i < count; i++)
		if (!find(soft_pd(pd), NULL, &sges[i], access))
			return EINVAL;
	return 0;
}
