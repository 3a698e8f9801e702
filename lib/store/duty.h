/* store/duty.h: an empty file that tells a crowd that one of them is seeing to a directory's chore. It only saves
 * effort: nobody waits for it, nothing relies on it, and it lapses a minute after its maker's last sign of life. */
#pragma once
#include "util/fs.h"

/* Starts as all zeroes. */
struct duty {
	const struct dir *dir; /* NULL unless the duty is ours */
	int number;
	int64_t renewed;
};

#define cleanup_duty cleanup(duty_end)

/* False if another process has it, or if nothing can be written there. */
bool duty_take(struct duty *duty, const struct dir *dir);

/* Neither does anything unless the duty is ours. duty_renew() shows that the work goes on, and is cheap. */
void duty_renew(struct duty *duty);
void duty_end(struct duty *duty);

/* Asks whoever has the duty to go over it once more. Try duty_take() again afterwards, as they may just have left. */
void duty_ask_again(const struct dir *dir);

/* For after duty_end(): removes such a request, and tells whether there was one. duty_take() also removes it. */
bool duty_take_request(const struct dir *dir);
