with big(id, total) as (select id, sum(price) from t group by 1 having count(*) > 1)
select distinct on (a.name) a.*, b.total / 2 as half, (select max(x) from v where v.n = a.n)
from t a left join big b using (id) full join totals on totals.name = a.name,
     lateral (values (a.n + 1), (null)) semi join u on u.id = column1
where a.n not in (select n from u where u.day < a.day) and a.id > all (select n from v)
   or exists (select * from generate_series(1, 9, 2) s where s = a.id)
order by a.name desc nulls first, half limit 5 offset 1
