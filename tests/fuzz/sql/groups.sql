select name, grouping(name, ok), median(x), count(distinct n) filter (where ok), corr(x, n),
       string_agg(name, ',' order by at), sum(sum(price)) over (w rows 2 preceding)
from t group by rollup (name, ok) window w as (order by name) qualify rank() over w < 3
except all
(select name, lag(n) over (order by day range interval '1 day' preceding), x, id, x, blank, price
 from u union select 'a', 1, 2e0, 3, 4.5, null, '6')
