/* SPDX-License-Identifier: MIT */
#include "tests/connectx/scatter.h"

#include "tests/connectx/fabric.h"

static uint64_t length_of(const struct mlx5_wqe_data_seg *sge)
{
	return be32toh(sge->byte_count) ?: 2 * GIB;
}

/* Stricter than hardware, it checks the whole SGE and not just the bytes that move. */
static bool translate(const struct sges *sges, size_t i, uint64_t *address)
{
	const struct mlx5_wqe_data_seg *sge = &sges->list[i];

	return key_translate(&sges->access, be32toh(sge->lkey), be64toh(sge->addr), length_of(sge),
			     address);
}

uint64_t sges_length(const struct sges *sges)
{
	uint64_t length = 0;

	for (size_t i = 0; i < sges->count; i++)
		length += length_of(&sges->list[i]);
	return length;
}

uint8_t sges_check(const struct sges *sges)
{
	for (size_t i = 0; i < sges->count; i++)
		if (!translate(sges, i, &(uint64_t){ 0 }))
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
	return 0;
}

/* The data goes into `sink`, which is `packet`, or out of the packet if that is NULL. */
static uint8_t move(const struct sges *sges, uint64_t offset, const struct packet *packet,
		    struct packet *sink)
{
	size_t done = 0;

	for (size_t i = 0; i < sges->count && done < packet->length; i++) {
		const uint64_t room = length_of(&sges->list[i]);
		uint64_t address, length;

		if (offset >= room) {
			offset -= room;
			continue;
		}
		if (!translate(sges, i, &address))
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		length = MIN(room - offset, packet->length - done);
		if (sink ? !fabric_load(sink, done, address + offset, length)
			 : !fabric_store(packet, done, address + offset, length)) {
			key_note_missing(be32toh(sges->list[i].lkey));
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		}
		done += length;
		offset = 0;
	}
	return done < packet->length ? MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR : 0;
}

uint8_t sges_gather(const struct sges *sges, uint64_t offset, struct packet *packet)
{
	return move(sges, offset, packet, packet);
}

uint8_t sges_scatter(const struct sges *sges, uint64_t offset, const struct packet *packet)
{
	return move(sges, offset, packet, NULL);
}
