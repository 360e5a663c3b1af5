select case when 'héllo' ilike 'H_l%' then lpad(split_part('a,b', ',', -1), 5, 'é') end || 1.50,
       regexp_replace('abc', '(b)|x*', '\1', 'g'), 'ab' similar to '(a|b)%', substr('abc', 0, 2),
       to_char(date '2024-02-29' + interval 3 month, 'FMDay DD Mon YYYY'), to_char(-1.5, '990.00'),
       strptime('2024-060 10:00+01', '%Y-%j %H:%M%z'), age('2024-03-01', '2001-12-31') * 1.5,
       date_trunc('week', now()), round(-12.345, -1), trunc(2.9e0, 1), 7 // 2 % 3 << 1,
       try_cast('1e3' as decimal(5, 1)), greatest(1, null, 2.5), (1, 2) < (1, 3), 5 between 1 and 9
