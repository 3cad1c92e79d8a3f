"""The rules that say whose a settlement line is. Lines that agree are matched in SQL, the rest one by one."""
