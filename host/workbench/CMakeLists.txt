tensai_add_layer(workbench ABOVE inference models text core)
