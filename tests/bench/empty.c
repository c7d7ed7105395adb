/* SPDX-License-Identifier: MIT */
/* The program whose start a session's is compared with. */
int main(void)
{
	return 0;
}
