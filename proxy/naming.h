/* The name that a wrapped server gets when --name gives none. The caller frees it. */
#ifndef PROXY_NAMING_H
#define PROXY_NAMING_H

char *name_from_command(char *const *argv);
char *name_from_url(const char *url);

#endif
