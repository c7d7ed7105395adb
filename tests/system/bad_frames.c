/* SPDX-License-Identifier: MIT */
/* Packets that are no valid request, or that carry the wrong number of descriptors. */
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "tests/system/sample.h"

#define SEEDS 4
#define GARBLINGS 60

static size_t pack_sample(const struct sample *sample, uint8_t bytes[static FRAME_MAX_BYTES])
{
	const Vb__Request request = raw_request(sample->body);

	return vb__request__pack(&request, bytes);
}

SCENE_CASE("frames");

/* What the other tests spoil is good to begin with. */
TEST(every_sample_is_accepted)
{
	scene_enter();
	for (int i = SAMPLE_COUNT - 1; i >= 0; i--) {
		_cleanup_(sample_clear) struct sample sample = sample_make(sample_name(i));

		/* Few machines can make a dma-buf, so these two get as far as the device's refusal.
		 */
		if (strcmp(sample_name(i), "probe_dmabuf") == 0)
			assert_refused("a probe", sample.body, sample.fd, EBADF);
		else if (strcmp(sample_name(i), "reg_dmabuf_mr") == 0)
			assert_refused("a memfd as a dma-buf", sample.body, sample.fd, EINVAL);
		/* With a real namespace, a spoilt one could name a stranger's segment. */
		else if (strcmp(sample_name(i), "open_buffer") == 0)
			assert_refused("a memfd as a namespace", sample.body, sample.fd,
				       EOPNOTSUPP);
		else if (!sample_needs_cm_state(sample_name(i)))
			raw_call(&client, sample.body, sample.fd);
	}
	assert_still_works();
}

TEST(truncated_frame_ends_the_session)
{
	_cleanup_(sample_clear) struct sample sample = sample_make("create_qp");
	uint8_t bytes[FRAME_MAX_BYTES];
	const size_t size = pack_sample(&sample, bytes);

	for (size_t cut = 1; cut < size; cut++) {
		raw_close(&client);
		client = raw_open(verbsd->socket);
		raw_send_bytes(&client, bytes, cut, NULL, 0);
		assert_farewell("did not parse");
	}
}

TEST(empty_packet_ends_the_session)
{
	scene_enter();
	raw_send_bytes(&client, "", 0, NULL, 0);
	ck_assert_int_eq(raw_receive(&client), RAW_ENDED);
}

/* ListDevices, filled up with an unknown field of bytes. */
static void send_padded_request(size_t size)
{
	static uint8_t bytes[2 * FRAME_MAX_BYTES] = { 3 << 3 | 2, 0, 0xfa, 0x7f };
	const size_t padding = size - 7;

	bytes[4] = (uint8_t)(padding | 0x80);
	bytes[5] = (uint8_t)(padding >> 7 | 0x80);
	bytes[6] = (uint8_t)(padding >> 14);
	raw_send_bytes(&client, bytes, size, NULL, 0);
}

TEST(oversized_frame_ends_the_session)
{
	scene_enter();
	send_padded_request(FRAME_MAX_BYTES);
	ck_assert_int_eq(raw_receive(&client), RAW_DONE);
	send_padded_request(FRAME_MAX_BYTES + 1);
	assert_farewell("larger than 65536");
}

/* Two bytes on the wire make a whole struct. */
TEST(frame_that_swells_when_unpacked_ends_the_session)
{
	static uint8_t bytes[FRAME_MAX_BYTES];
	const uint8_t create_ah[] = { 0xba, 0x01, 4, 1 << 3, 1, 2 << 3 | 2, 0 };
	size_t size = 0;

	scene_enter();
	for (; size + sizeof(create_ah) <= sizeof(bytes); size += sizeof(create_ah))
		memcpy(bytes + size, create_ah, sizeof(create_ah));
	raw_send_bytes(&client, bytes, size, NULL, 0);
	assert_farewell("did not parse");
}

TEST(missing_required_field_ends_the_session)
{
	const uint8_t empty_create_qp[] = { 0x9a, 0x01, 0 };

	scene_enter();
	raw_send_bytes(&client, empty_create_qp, sizeof(empty_create_qp), NULL, 0);
	assert_farewell("did not parse");
}

/* A newer library may send one. */
TEST(unknown_request_is_refused)
{
	const uint8_t field_2047[] = { 0xfa, 0x7f, 0 };

	scene_enter();
	raw_send_bytes(&client, field_2047, sizeof(field_2047), NULL, 0);
	ck_assert_int_eq(raw_receive(&client), RAW_REFUSED);
	ck_assert_int_eq(client.error, EOPNOTSUPP);
	assert_still_works();
}

/* Some garbling leaves a valid request, so any answer will do. The scene judges the rest. */
TEST_LOOP(garbled_frames_harm_nobody_else, 0, SEEDS)
{
	uint8_t bytes[FRAME_MAX_BYTES];
	unsigned int ended = 0;
	uint64_t seed = _i;

	scene_enter();
	for (int i = 0; i < GARBLINGS; i++) {
		_cleanup_(sample_clear) struct sample sample =
			sample_make(sample_name((int)(next_random(&seed) % SAMPLE_COUNT)));
		const size_t size = pack_sample(&sample, bytes);

		for (uint32_t flips = 1 + next_random(&seed) % 3; flips > 0; flips--) {
			const uint32_t bit = next_random(&seed) % (size * 8);

			bytes[bit / 8] ^= 1 << bit % 8;
		}
		raw_send_bytes(&client, bytes, size, &sample.fd, sample.fd >= 0);
		if (raw_receive(&client) == RAW_ENDED) {
			assert_blamed();
			ended++;
			scene_enter();
		}
	}
	ck_assert_uint_gt(ended, 0);
}

/* Sends a sample with copies of a pipe, all of which the worker must close. */
static void assert_count_is_wrong(const char *name, size_t count)
{
	_cleanup_(sample_clear) struct sample sample = sample_make(name);
	const Vb__Request request = raw_request(sample.body);
	int ends[2], copies[RAW_MAX_FDS];

	ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
	for (size_t i = 0; i < count; i++)
		copies[i] = ends[1];
	raw_close(&client);
	client = raw_open(verbsd->socket);
	raw_send(&client, &request, copies, count);
	close(ends[1]);
	assert_farewell("descriptor");
	ck_assert(raw_await(ends[0], 0) & POLLHUP);
	close(ends[0]);
}

TEST(wrong_descriptor_count_ends_the_session)
{
	for (int i = 0; i < SAMPLE_COUNT; i++) {
		_cleanup_(sample_clear) struct sample sample = sample_make(sample_name(i));
		const size_t right = (sample.fd >= 0) + raw_added_fds(sample.body);

		assert_count_is_wrong(sample_name(i), right + 1);
		if (right > 0)
			assert_count_is_wrong(sample_name(i), right - 1);
	}
}

TEST(flood_of_descriptors_ends_the_session)
{
	assert_count_is_wrong("map_buffer", FRAME_MAX_FDS);
	assert_count_is_wrong("map_buffer", FRAME_MAX_FDS + 1);
	assert_count_is_wrong("map_buffer", RAW_MAX_FDS);
}
