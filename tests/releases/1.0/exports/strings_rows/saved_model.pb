
	
xNoOp