larder_folder(larder_answers
  SOURCES answer_cache.cpp renewals.cpp scope_list.cpp scope_lists.cpp subnet_rules.cpp upstream_query.cpp
  USES larder_cache larder_dns)
