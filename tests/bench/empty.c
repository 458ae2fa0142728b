/* The limit for any hook: a process that starts and ends. */
int main(void)
{
	return 0;
}
