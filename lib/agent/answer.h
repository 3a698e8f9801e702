/* agent/answer.h: the reply to a request on the agent's socket. */
#pragma once

#include <stdint.h>

/* Sends the answer and closes the connection. */
void answer_send(int *fd, uint32_t flags);
