/* SPDX-License-Identifier: MIT */
#include "daemon/device/device.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/device/quirks.h"
#include "daemon/device/soft/soft.h"
#include "proto/node_type.h"

static ssize_t query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			       size_t max_entries, uint32_t flags)
{
	return ibv_query_gid_table(context, entries, max_entries, flags);
}

static const struct device_ops libibverbs_ops = {
	.close_device = ibv_close_device,
	.get_async_event = ibv_get_async_event,
	.ack_async_event = ibv_ack_async_event,
	.query_gid_table = query_gid_table,
	.query_pkey = ibv_query_pkey,
	.alloc_pd = ibv_alloc_pd,
	.dealloc_pd = ibv_dealloc_pd,
	.reg_mr_iova2 = ibv_reg_mr_iova2,
	.reg_dmabuf_mr = ibv_reg_dmabuf_mr,
	.rereg_mr = ibv_rereg_mr,
	.dereg_mr = ibv_dereg_mr,
	.create_comp_channel = ibv_create_comp_channel,
	.destroy_comp_channel = ibv_destroy_comp_channel,
	.get_cq_event = ibv_get_cq_event,
	.ack_cq_events = ibv_ack_cq_events,
	.create_cq = ibv_create_cq,
	.resize_cq = ibv_resize_cq,
	.destroy_cq = ibv_destroy_cq,
	.create_srq = ibv_create_srq,
	.modify_srq = ibv_modify_srq,
	.query_srq = ibv_query_srq,
	.destroy_srq = ibv_destroy_srq,
	.create_qp = ibv_create_qp,
	.modify_qp = ibv_modify_qp,
	.query_qp = ibv_query_qp,
	.query_qp_data_in_order = ibv_query_qp_data_in_order,
	.query_ece = ibv_query_ece,
	.set_ece = ibv_set_ece,
	.attach_mcast = ibv_attach_mcast,
	.detach_mcast = ibv_detach_mcast,
	.destroy_qp = ibv_destroy_qp,
	.create_ah = ibv_create_ah,
	.destroy_ah = ibv_destroy_ah,
};

DEFINE_CLEANUP(struct ibv_device **, ibv_free_device_list)

void device_find_numa_node(struct device_identity *identity)
{
	char path[sizeof(LINK_DEVICES "/device/numa_node") + sizeof(identity->name)], text[16] = "";
	_cleanup_(closep) int fd = -1;

	if (identity->soft)
		return;
	(void)snprintf(path, sizeof(path), LINK_DEVICES "%s/device/numa_node", identity->name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0)
		identity->numa_node = (int)strtol(text, NULL, 10);
}

static bool is_served(const struct ibv_device *real)
{
	return !node_type_of(real->node_type)->drawback;
}

static void identify_real(struct device_identity *identity, struct ibv_device *real)
{
	*identity = (struct device_identity){ .guid = ibv_get_device_guid(real),
					      .numa_node = -1,
					      .node_type = real->node_type };
	(void)snprintf(identity->name, sizeof(identity->name), "%s", ibv_get_device_name(real));
}

static void identify_soft(struct device_identity *identity, const char *name)
{
	*identity = (struct device_identity){
		.guid = soft_guid(name), .numa_node = -1, .node_type = IBV_NODE_CA, .soft = true
	};
	(void)snprintf(identity->name, sizeof(identity->name), "%s", name);
}

int device_list(const Vb__Link__Policy *policy, struct device_identity **out)
{
	int n_real = 0, count = 0;
	_cleanup_(ibv_free_device_listp) struct ibv_device **real = ibv_get_device_list(&n_real);
	struct device_identity *list;

	/* ENOSYS is a kernel without RDMA. */
	if (!real && errno != ENOSYS)
		return -verb_errno();

	list = calloc((size_t)n_real + policy->n_devices + 1, sizeof(*list));
	if (!list)
		return -ENOMEM;
	for (int i = 0; real && i < n_real; i++)
		if (is_served(real[i]) &&
		    !link_device_settings(policy, ibv_get_device_name(real[i]))->has_soft)
			identify_real(&list[count++], real[i]);
	for (size_t i = 0; i < policy->n_devices; i++)
		if (policy->devices[i]->has_soft && !soft_has_vanished(policy->devices[i]->name))
			identify_soft(&list[count++], policy->devices[i]->name);

	*out = list;
	return count;
}

bool device_is_real(const Vb__Link__Policy *policy, const char *name)
{
	_cleanup_(freep) struct device_identity *devices = NULL;
	const int count = device_list(policy, &devices);

	for (int i = 0; devices && i < count; i++)
		if (strcmp(devices[i].name, name) == 0)
			return !devices[i].soft;
	/* If they cannot be listed, any may be. */
	return count < 0;
}

static int open_real(struct device *device, const char *name)
{
	_cleanup_(ibv_free_device_listp) struct ibv_device **list = ibv_get_device_list(NULL);

	for (struct ibv_device **real = list; real && *real; real++) {
		if (strcmp(ibv_get_device_name(*real), name) != 0 || !is_served(*real))
			continue;
		identify_real(&device->identity, *real);
		device_find_numa_node(&device->identity);
		device->ops = &libibverbs_ops;
		device->verbs = ibv_open_device(*real);
		/* Denied the node, libibverbs waits for udev, with calls that confinement lacks. */
		if (!device->verbs && errno == ENOSYS)
			return -EACCES;
		return device->verbs ? 0 : -verb_errno();
	}
	return -ENODEV;
}

static int open_soft(struct device *device, const Vb__Link__DeviceSettings *settings)
{
	const bool bare = settings->soft == VB__LINK__SOFT_PROFILE__BARE;

	if (soft_has_vanished(settings->name))
		return -ENODEV;
	identify_soft(&device->identity, settings->name);
	device->ops = &soft_ops;
	device->verbs = soft_open(settings->name, bare ? SOFT_PROFILE_BARE : SOFT_PROFILE_FULL);
	if (!device->verbs)
		return -verb_errno();
	soft_take_habits(device->verbs, settings->habits);
	return 0;
}

/* Newer kernels have more bits, for operations that verbsd lacks. */
static struct ibv_odp_caps known_odp(struct ibv_odp_caps caps)
{
	const uint32_t known = 2 * IBV_ODP_SUPPORT_SRQ_RECV - 1;

	caps.general_caps &= IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
	caps.per_transport_caps.rc_odp_caps &= known;
	caps.per_transport_caps.uc_odp_caps &= known;
	caps.per_transport_caps.ud_odp_caps &= known;
	return caps;
}

int device_open(const Vb__Link__Policy *policy, const char *name, struct device *out)
{
	const Vb__Link__DeviceSettings *settings = link_device_settings(policy, name);
	struct ibv_device_attr_ex attr = {};
	struct device device = {};
	int r;

	r = settings->has_soft ? open_soft(&device, settings) : open_real(&device, name);
	if (r < 0)
		return r;
	r = ibv_query_device_ex(device.verbs, NULL, &attr);
	if (r != 0) {
		device_close(&device);
		return -abs(r);
	}

	device.attr = attr.orig_attr;
	device.timestamp_mask = attr.completion_timestamp_mask;
	device.clock_khz = attr.hca_core_clock;
	device.has_lax_windows = quirks_has_lax_windows(&attr, !device.identity.soft);
	device.signals_every_send = quirks_signals_every_send(&attr, settings->habits);
	device.fails_qps_itself = quirks_fails_qps_itself(&attr, !device.identity.soft);
	device.leaves_receives_lying = quirks_leaves_receives_lying(&attr, !device.identity.soft);
	device.cleans_cqs_unsafely = quirks_cleans_cqs_unsafely(&attr);
	device.no_odp = quirks_against_odp(&attr, !device.identity.soft, settings->odp);
	if (!device.no_odp) {
		device.odp = known_odp(attr.odp_caps);
		device.max_odp_length = quirks_max_odp_length(&attr, !device.identity.soft);
	}
	*out = device;
	return 0;
}

void device_close(struct device *device)
{
	if (device->verbs)
		device->ops->close_device(device->verbs);
	device->verbs = NULL;
}

int device_query_port(const struct device *device, uint8_t port, union port_attr *attr)
{
	return verbs_get_ctx(device->verbs)
		->query_port(device->verbs, port, &attr->verbs, sizeof(*attr));
}

bool device_port_is_active(const struct device *device, uint8_t port)
{
	struct ibv_port_attr attr;

	return ibv_query_port(device->verbs, port, &attr) == 0 && attr.state == IBV_PORT_ACTIVE;
}
