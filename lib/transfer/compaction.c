#include "transfer/compaction.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include "store/compact.h"
#include "util/heartbeat.h"
#include "util/process.h"

enum {
	PATIENCE_SECONDS = 600,
	NICENESS = 10
};

void compaction_start(struct store *store, const struct shelf *shelf)
{
	struct compact_result result;
	struct error err;

	if (store->root.fd < 0 || process_detach() != DETACH_GRANDCHILD)
		return;
	process_close_others(&store->root.fd, 1);
	prctl(PR_SET_NAME, "miopen-compact");
	setpriority(PRIO_PROCESS, 0, NICENESS);
	heartbeat_start(PATIENCE_SECONDS, NULL);
	/* A failure loses nothing, and the next step tries again. */
	_exit(compact_shelf(store, shelf, false, &result, &err) < 0);
}
