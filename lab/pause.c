// The process that holds a pod's namespaces open. Ignoring SIGCHLD reaps orphans.
#include <signal.h>
#include <unistd.h>

static void quit(int signal_number) {
  (void)signal_number;
  _exit(0);
}

int main(void) {
  signal(SIGTERM, quit);
  signal(SIGCHLD, SIG_IGN);
  for (;;) pause();
}
