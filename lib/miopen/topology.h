/* miopen/topology.h: which kinds of GPU a node has, as far as the kernel's driver tells. */
#pragma once

#include "util/array.h"

#define TOPOLOGY_DIR "/sys/class/kfd/kfd/topology/nodes"

/* Drops the cache files of architectures that the node lacks. If that would leave no GPU's, all stay: the driver and
 * MIOpen may spell the architecture differently. */
void topology_narrow(const char *topology_dir, struct names *files);
